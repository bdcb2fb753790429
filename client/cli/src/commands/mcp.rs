//! `swarm mcp`.

use swarm_mcp::{Settings, ToolSet};

use crate::context::{Context, interrupted};
use crate::failure::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Which tools to offer: worker, default or all
    #[arg(long, default_value = "default", value_name = "SET")]
    tools: ToolSet,
}

pub async fn run(context: &Context, args: Args) -> Result {
    let cell = std::env::var("SWARM_CELL").ok().filter(|cell| !cell.is_empty());
    let (project, cluster) = context.named_project_and_cluster();
    let settings = Settings {
        home: context.home.clone(),
        options: context.options(),
        agent: context.agent().map(Into::into),
        project,
        cluster,
        runner_cell: cell.filter(|_| context.agent().is_some()),
    };
    swarm_mcp::serve(settings, args.tools, interrupted()).await;
    Ok(())
}
