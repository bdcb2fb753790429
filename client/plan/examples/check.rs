//! Checks a plan without a cluster: `cargo run -p swarm-plan --example check PLAN`.

use std::process::ExitCode;
use std::{env, error::Error, fs};

use swarm_api::json::to_json;
use swarm_plan::Plan;

fn check() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("name the plan's file")?;
    let (plan, warnings) = Plan::parse(&fs::read_to_string(path)?)?;
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    println!("{:#}", to_json(&plan.into_request(true)));
    Ok(())
}

fn main() -> ExitCode {
    check()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
