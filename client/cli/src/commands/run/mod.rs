//! `swarm run`: creates an epic from a plan, and follows it to its end.

mod ask;
mod live;
mod plan;
mod summary;

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use futures::future::try_join_all;
use swarm_api::v1::{Cell, ListProjectsRequest, Status};
use swarm_worker::{
    CancellationToken, Follower, Project, Transcript, Update, Worker, WorkerOptions,
};

use self::ask::Reviews;
use self::live::Live;
use super::worker::{Flags, on_signal};
use crate::context::Context;
use crate::failure::{Exit, Failure, Result};

const MAX_WORKERS: i64 = 64;
/// A failover is over well within this, so silence for this long is worth a warning.
const OUTAGE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The plan, a JSON file, or - for standard input
    #[arg(required_unless_present = "resume")]
    plan: Option<PathBuf>,
    /// Carry on with an epic that was started earlier
    #[arg(long, value_name = "EPIC", conflicts_with = "plan")]
    resume: Option<String>,
    /// Ask nothing, and give up on what keeps going wrong; every cell needs a reviewer
    #[arg(long)]
    auto: bool,
    /// Start without asking, but leave reviews to people where the plan names no reviewer
    #[arg(long, short)]
    yes: bool,
    /// Add this many local workers, which run the plan's commands and end with the run
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = clap::value_parser!(u8).range(..=MAX_WORKERS))]
    workers: u8,
    #[command(flatten)]
    flags: Flags,
}

/// Why following ended.
enum Ending {
    Closed,
    /// With the cells at the root of it, and why.
    Stuck(Vec<(String, String)>),
}

pub async fn run(context: &Context, args: Args) -> Result {
    let Args { plan, resume, auto, yes, workers, flags } = args;
    let out = &context.out;
    // A bad plan is refused before a cluster is so much as started.
    let plan = plan.map(|path| plan::read(out, &path)).transpose()?;
    context.repository().await?;
    let options = WorkerOptions { allow_commands: true, ..flags.options(context).await? };
    let project = context.open_project().await?;
    let (epic, cursor) = match plan {
        Some(plan) => {
            let terms =
                plan::Terms { auto, yes, local: (workers > 0).then(|| options.abilities()) };
            let created = plan::start(&project, out, plan, &terms).await?;
            (created.epic.unwrap_or_default(), Some(created.cursor))
        }
        None => (plan::resume(&project, out, &resume.unwrap_or_default(), auto).await?, None),
    };

    let project = project.with_client(project.client().patient());
    let options = WorkerOptions { epic: Some(epic.id.clone()), ..options };
    let carry_on = format!(
        "swarm run --resume {}{}{}",
        epic.id,
        if auto { " --auto" } else { "" },
        if workers > 0 { format!(" --workers {workers}") } else { String::new() }
    );
    let (interrupt, live) = (on_signal(), Live::new(out, &epic));
    let run = Run { project: &project, epic: &epic, live: &live, auto };
    let ending = run.with_workers(workers, options, cursor, &interrupt).await;
    live.clear();
    if ending.is_err() {
        out.note(format!("{} is still open; carry on with `{carry_on}`", epic.id));
    }
    let ended = async {
        match ending? {
            Some(ending) => run.conclude(context, ending, &carry_on).await.map(Some),
            None => Ok(None),
        }
    };
    let interrupted = || {
        let cause = format!("stopped; {} is still open, and its work is kept", epic.id);
        Failure::new(cause, format!("carry on with `{carry_on}`")).with_exit(Exit::Interrupted)
    };
    interrupt.run_until_cancelled(ended).await.transpose()?.flatten().ok_or_else(interrupted)
}

struct Run<'a> {
    project: &'a Project,
    epic: &'a Cell,
    live: &'a Live,
    auto: bool,
}

impl Run<'_> {
    /// Follows the epic with local workers beside it. Gives `None` if it was interrupted.
    async fn with_workers(
        &self,
        count: u8,
        options: WorkerOptions,
        cursor: Option<u64>,
        interrupt: &CancellationToken,
    ) -> Result<Option<Ending>> {
        let mut workers = Vec::new();
        for _ in 0..count {
            let live = self.live.clone();
            let joining = Worker::join(self.project, options.clone(), move |it| live.notice(&it));
            workers.extend(interrupt.run_until_cancelled(joining).await.transpose()?);
        }
        let stop = interrupt.child_token();
        let working = async {
            Ok(try_join_all(workers.into_iter().map(|worker| worker.run(stop.clone()))).await?)
        };
        let following = async {
            let ending = interrupt.run_until_cancelled(self.follow(cursor)).await;
            stop.cancel();
            // Its failure must not cut short the workers' saving of their work.
            Ok::<_, Failure>(ending)
        };
        tokio::try_join!(working, following)?.1.transpose()
    }

    async fn follow(&self, cursor: Option<u64>) -> Result<Ending> {
        let client = self.project.client();
        let mut follower = Follower::new(client, &self.epic.id, cursor, self.auto).await?;
        let reviews = Reviews::new(self.project, self.live, self.auto);
        follower.cells().for_each(|cell| reviews.offer(cell));
        let updates = async {
            loop {
                self.live.count(follower.cells());
                match follower.next().await? {
                    Update::Event(event) => {
                        self.live.event(&event);
                        follower.cell_of(&event).into_iter().for_each(|cell| reviews.offer(cell));
                    }
                    Update::Unserved(unserved) => self.live.unserved(&unserved),
                    Update::Closed => return Ok(Ending::Closed),
                    Update::Stuck { causes } => return Ok(Ending::Stuck(causes)),
                }
            }
        };
        tokio::select! {
            ending = updates => ending,
            never = reviews.serve() => match never {},
            never = self.watch_cluster() => match never {},
        }
    }

    /// Says when the cluster is out of reach, since everything else waits for it in silence.
    async fn watch_cluster(&self) -> Infallible {
        let (client, mut reachable) = (self.project.client().with_deadline(OUTAGE), true);
        loop {
            let answer = client.call(ListProjectsRequest {}).await;
            match (&answer, reachable) {
                (Err(error), true) => self.live.warn(format_args!(
                    "{error}; the run waits for it (`swarm up` restarts a local cluster)"
                )),
                (Ok(_), false) => self.live.print("the cluster is back".into()),
                _ => {}
            }
            reachable = answer.is_ok();
            tokio::time::sleep(OUTAGE / 2).await;
        }
    }

    async fn conclude(&self, context: &Context, ending: Ending, carry_on: &str) -> Result {
        let (project, id, out) = (self.project, &self.epic.id, &context.out);
        let (mut finished, mut causes) = (None, Vec::new());
        match ending {
            Ending::Stuck(roots) => causes = roots,
            Ending::Closed if project.cell(id).await?.status() == Status::Closed => {}
            Ending::Closed => match project.finish(id, "", &Transcript::default()).await {
                Ok(done) => finished = Some(done),
                Err(error) => causes.push((id.clone(), error.to_string())),
            },
        }
        summary::Summary::gather(project, id, finished, causes).await?.show(out, carry_on)
    }
}
