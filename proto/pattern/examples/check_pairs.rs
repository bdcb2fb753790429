//! Checks overlap against known answers: `check_pairs FILE`.
//!
//! Each line of the file is `{"held": PATTERN, "asked": PATTERN, "overlap": BOOL}`. Both orders must
//! give that answer, and both patterns must match the witness.

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use serde_json::Value;
use swarm_pattern::{Budget, Pattern};

fn main() -> ExitCode {
    let Some(file) = env::args_os().nth(1) else {
        eprintln!("usage: check_pairs FILE");
        return ExitCode::from(2);
    };
    let text = match fs::read_to_string(&file) {
        Ok(text) => text,
        Err(error) => {
            eprintln!("cannot read {file:?}: {error}");
            return ExitCode::FAILURE;
        }
    };
    let (mut right, mut total) = (0, 0);
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
        total += 1;
        match check(line) {
            Ok(()) => right += 1,
            Err(error) => eprintln!("line {number}: {error}"),
        }
    }
    println!("{right} of {total} pairs right");
    if right == total && total > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn check(line: &str) -> Result<(), Box<dyn Error>> {
    let case: Value = serde_json::from_str(line)?;
    let held = Pattern::parse(case["held"].as_str().ok_or("`held` must be a string")?)?;
    let asked = Pattern::parse(case["asked"].as_str().ok_or("`asked` must be a string")?)?;
    let expected = case["overlap"].as_bool().ok_or("`overlap` must be true or false")?;
    let budget = &mut Budget::unlimited();
    for (a, b) in [(&held, &asked), (&asked, &held)] {
        let witness = a.overlap(b, budget)?;
        if witness.is_some() != expected {
            return Err(format!("{a:?} with {b:?} gave {witness:?}").into());
        }
        if let Some(witness) = witness {
            let path = Pattern::literal(&witness)?;
            if !(a.matches(&path, budget)? && b.matches(&path, budget)?) {
                return Err(format!("{a:?} and {b:?} do not both match {witness:?}").into());
            }
        }
    }
    Ok(())
}
