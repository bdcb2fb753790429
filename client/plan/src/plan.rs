//! A valid plan, and its passage to and from the cluster's terms.

use swarm_api::v1::{self, CellSpec, CreateEpicRequest, Error};

use crate::order::Order;
use crate::problem::titled;
use crate::{Invalid, MAX_PLAN_BYTES, Problem, json, overlap, schema};

/// An epic with its subtasks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// Its title and description, with the plan's `target`, `verify` and `review`.
    pub epic: CellSpec,
    /// How the work was split, if the plan says.
    pub strategy: Option<Strategy>,
    /// In the order written.
    pub subtasks: Vec<Subtask>,
}

/// One piece of a plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subtask {
    /// What the plan says of it, with patterns normalised. The cluster fills in what it inherits.
    pub spec: CellSpec,
    /// The positions of the subtasks that must succeed first, sorted and distinct.
    pub dependencies: Vec<u32>,
    /// From 1 to 5.
    pub estimated_complexity: u32,
}

/// A way to split work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// By the files touched.
    FileBased,
    /// Into slices that each deliver something.
    FeatureBased,
    /// With the riskiest part isolated.
    RiskBased,
    /// Into questions to answer.
    ResearchBased,
}

impl Plan {
    /// Reads and checks a plan, giving it with its warnings, or else all its problems.
    ///
    /// The JSON may be in a code fence or encoded twice, and null counts as absent.
    pub fn parse(text: &str) -> Result<(Self, Vec<Problem>), Invalid> {
        if text.len() > MAX_PLAN_BYTES {
            let cause = format!("{} bytes is over the limit of {MAX_PLAN_BYTES}", text.len());
            return Err(Problem::new("", cause, "split it into several plans").into());
        }
        let mut report = Invalid::default();
        let (plan, outlines) = schema::read(&json::read(text)?, &mut report);
        let order = Order::of(&outlines, &mut report);
        overlap::check(&outlines, &order, &mut report);
        if report.problems.is_empty() { Ok((plan, report.warnings)) } else { Err(report) }
    }

    /// The request that creates the epic. Workers may take its cells only if `pooled`.
    pub fn into_request(self, pooled: bool) -> CreateEpicRequest {
        let convert = |Subtask { spec, dependencies, .. }| v1::Subtask {
            spec: Some(CellSpec { pooled, ..spec }),
            after: dependencies,
        };
        CreateEpicRequest {
            epic: Some(CellSpec { pooled, ..self.epic }),
            subtasks: self.subtasks.into_iter().map(convert).collect(),
            ..CreateEpicRequest::default()
        }
    }

    /// Restates the field of the cluster's refusal of this plan's request in the plan's own terms:
    /// `subtasks[2].spec.files[0]` becomes `subtasks[2].files[0] ("api")`.
    #[must_use]
    pub fn locate(&self, refusal: Error) -> Error {
        match self.place_of(&refusal.field) {
            Some(place) => refusal.at(place),
            None => refusal,
        }
    }

    fn place_of(&self, field: &str) -> Option<String> {
        if let Some(key) = field.strip_prefix("epic.") {
            let at_top = ["target", "verify", "review"].iter().any(|top| key.starts_with(top));
            return at_top.then(|| key.to_owned());
        }
        let (index, rest) = field.strip_prefix("subtasks[")?.split_once(']')?;
        let subtask = self.subtasks.get(index.parse::<usize>().ok()?)?;
        // Dependencies were sorted, so a position among them would mislead.
        let rest = if rest.starts_with(".after") { ".dependencies" } else { rest };
        let rest = rest.strip_prefix(".spec").unwrap_or(rest);
        Some(titled(&format!("subtasks[{index}]{rest}"), &subtask.spec.title))
    }
}
