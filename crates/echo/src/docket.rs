//! What the reviewers hold against a plan or a change, from one pass to the next.

use crate::reports::{Point, Rebuttal, Review};

#[derive(Debug, Clone, Default)]
pub struct Docket {
    /// Numbered from 1. Each stays until a reviewer names it.
    pub open: Vec<Point>,
    /// Raised in a later pass about something that had not changed. These go to the operator, and
    /// start no further pass.
    pub late: Vec<Point>,
    /// What the Verifier last passed, and the points that it last took to be mended.
    pub passed: Vec<Point>,
    pub settled: Vec<Point>,
}

impl Docket {
    /// Whether `numbers` all name open points.
    pub fn knows(&self, mut numbers: impl Iterator<Item = usize>) -> Result<(), String> {
        match numbers.find(|number| !(1..=self.open.len()).contains(number)) {
            Some(number) => Err(format!("there is no open point {number}")),
            None => Ok(()),
        }
    }

    /// `changed` has the files that differ from the last pass. `None` leaves all open to review.
    pub fn hear(&mut self, Review { passes, fails, settled }: Review, changed: Option<&[String]>) {
        self.passed = passes;
        self.settled = self.update(&settled, fails, changed);
    }

    pub fn overrule(&mut self, Rebuttal { refuted, fails }: Rebuttal, changed: Option<&[String]>) {
        self.update(&refuted.iter().map(|one| one.number).collect::<Vec<_>>(), fails, changed);
    }

    /// Gives the points that it closed.
    fn update(
        &mut self,
        numbers: &[usize],
        fails: Vec<Point>,
        changed: Option<&[String]>,
    ) -> Vec<Point> {
        let mut all = 1..;
        let closed = self
            .open
            .extract_if(.., |_| all.next().is_some_and(|one| numbers.contains(&one)))
            .collect();
        for point in fails {
            let file = Point::locate(&point.place).map_or("", |(file, ..)| file);
            let is_due = changed.is_none_or(|changed| changed.iter().any(|path| path == file));
            let list = if is_due { &mut self.open } else { &mut self.late };
            list.extend((!list.contains(&point)).then_some(point));
        }
        closed
    }

    pub fn numbered(&self) -> String {
        self.open.iter().zip(1..).map(|(point, number)| format!("{number}. {point}\n")).collect()
    }
}
