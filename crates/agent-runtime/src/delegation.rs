//! Errands that one role hands to others. Readers run side by side, and writers one at a time.

use futures_util::{StreamExt, stream};
use savant_common::protocol::Stage;
use savant_common::text::{clip, some_of};
use savant_echo::reports::Notes;
use savant_tools::{Order, Output};

use crate::Halt;
use crate::roles::any;
use crate::turn::Turn;

const MAX_ANSWER_BYTES: usize = 20_000;

impl<'a> Turn<'a> {
    /// Carries out the orders to delegate among `outputs`, and puts each result in its place.
    pub(crate) async fn delegate(&mut self, outputs: &mut [Output]) {
        let (mut places, mut errands) = (Vec::new(), Vec::new());
        for output in outputs {
            if let Some(Order::Delegate { role, task }) =
                output.order.take_if(|order| matches!(order, Order::Delegate { .. }))
            {
                errands.push((role, task));
                places.push(output);
            }
        }
        if !errands.is_empty() {
            let results = Box::pin(self.run_errands(errands, Stage::default())).await;
            places.into_iter().zip(results).for_each(|(place, result)| *place = result);
        }
    }

    /// Each errand is a role and its task. What stops the whole turn shows again at its next step.
    pub(crate) async fn run_errands(
        &mut self,
        errands: Vec<(String, String)>,
        stage: Stage,
    ) -> Vec<Output> {
        let (mut done, mut reading) = (Vec::new(), Vec::new());
        for (index, (role, task)) in errands.into_iter().enumerate() {
            match self.errand_runner(&role, stage) {
                Err(refusal) => done.push((index, Output::error(refusal))),
                Ok(mut writer) if writer.policy.may_write() => {
                    let result = self.assign(&mut writer, &task, &any).await;
                    done.push((index, writer.account(result)));
                }
                Ok(mut reader) => reading.push(async move {
                    let result = reader.perform(&task, &any).await;
                    (index, reader.account(result))
                }),
            }
        }
        done.extend(
            stream::iter(reading).buffer_unordered(self.team.at_once()).collect::<Vec<_>>().await,
        );
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, output)| output).collect()
    }

    fn errand_runner(&self, name: &str, stage: Stage) -> Result<Self, String> {
        let (roster, depth) = (&self.team.roster, self.team.limits.depth);
        if self.duty.depth >= depth {
            return Err(format!("roles may delegate only {depth} deep; do this yourself"));
        }
        if roster.get(name).is_none_or(|role| !role.takes_errands()) {
            let names: Vec<_> =
                roster.iter().filter(|role| role.takes_errands()).map(|role| &*role.name).collect();
            return Err(format!(
                "`{name}` takes no tasks outside the loop; choose from {}",
                names.join(", ")
            ));
        }
        self.recruit(name, stage).map_err(|halt| format!("{halt} Do this yourself."))
    }

    /// What its parent is told. The files are those that the harness saw change.
    fn account(&self, result: Result<Notes, Halt>) -> Output {
        let files = match &self.duty.changed[..] {
            [] if result.is_ok() && !self.policy.seat.rights.write => String::new(),
            [] => "\n[It changed no file.]".into(),
            changed => format!("\n[It changed {}.]", some_of(changed, 50)),
        };
        match result {
            Ok(Notes { answer }) => {
                Output::new(clip(&answer, MAX_ANSWER_BYTES).into_owned() + &files, "reported")
            }
            Err(halt) => Output::error(format!("{}: {halt}{files}", halt.ending())),
        }
    }
}
