//! What runs when. One job at a time may change things, and those that only look run beside it.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use savant_common::text::headline;
use savant_common::{Event, UserMessage};
use savant_sdk::{CancellationToken, SavantClient, Steering};
use tokio::sync::mpsc;

use super::Request;
use super::slash::Slash;
use crate::console::{self, Console, Message, Shared};
use crate::render::{self, DIM, paint};

/// As much as a main thread has. An audit walks deep syntax trees.
const STACK_BYTES: usize = 8 << 20;
/// The session's own messages come under this number.
const NO_JOB: u64 = 0;
/// How long the jobs get to end in good order when the session does.
const LAST_WAIT: Duration = Duration::from_secs(5);

pub type Inbox = mpsc::UnboundedReceiver<(u64, Message)>;

pub struct Session {
    pub client: SavantClient,
    pub shared: Shared,
    /// That of the last job that had the floor.
    pub exit_code: u8,
    pub is_ending: bool,
    outbox: mpsc::UnboundedSender<(u64, Message)>,
    can_ask: bool,
    started: u64,
    main: Option<Job>,
    sides: Vec<Job>,
    queue: VecDeque<(UserMessage, Request)>,
    /// It is writing the history.
    scribe: Option<JoinHandle<()>>,
    /// When the operator last did anything, or a job ended.
    pub active: Instant,
}

/// When a message reaches a turn that is under way.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    AtNextStep,
    Afterwards,
}

struct Job {
    id: u64,
    cancel: CancellationToken,
    steering: Steering,
    since: Instant,
    /// A prompt of its own has reached a model, and no verdict has come yet.
    is_turn: bool,
    /// The model has answered, and only the audit is left.
    has_answered: bool,
    /// It is an audit, which gives way to a new message.
    yields: bool,
    /// The loop's roles have overheard any steering.
    ran_the_loop: bool,
    /// The session started it for want of anything to do, and it gives way to any request.
    is_spare: bool,
}

impl Session {
    pub fn new(client: SavantClient, shared: Shared, can_ask: bool) -> (Self, Inbox) {
        let (outbox, inbox) = mpsc::unbounded_channel();
        let (main, sides, queue, scribe) = Default::default();
        let (exit_code, is_ending, started) = (0, false, NO_JOB);
        (
            Self {
                client,
                shared,
                exit_code,
                is_ending,
                outbox,
                can_ask,
                started,
                main,
                sides,
                queue,
                scribe,
                active: Instant::now(),
            },
            inbox,
        )
    }

    /// Has `message` sent once the session has opened.
    pub fn queue_first(&mut self, message: Option<String>) {
        self.queue.extend(message.map(|text| (text.clone().into(), Request::Prompt(text))));
    }

    /// Takes what the operator entered. If it cannot be understood, the error says why.
    pub fn enter(
        &mut self,
        entered: UserMessage,
        is_literal: bool,
        delivery: Delivery,
    ) -> Result<(), String> {
        let request = Request::parse(&entered, is_literal, &self.client)?;
        self.remember(entered.text.clone());
        match (&request, &self.main) {
            (Request::Slash(Slash::Exit), _) => self.end(),
            (Request::Prompt(prompt), Some(job))
                if delivery == Delivery::AtNextStep
                    && entered.images.is_empty()
                    && job.is_turn
                    && !job.yields
                    && !job.cancel.is_cancelled() =>
            {
                job.steering.send(prompt)
            }
            (_, Some(job)) if !request.only_looks() => {
                if job.yields && delivery == Delivery::AtNextStep && request.ends_an_audit() {
                    self.shared.lock().gave_way = true;
                    job.cancel.cancel();
                }
                if job.is_spare {
                    job.cancel.cancel();
                }
                self.queue.push_back((entered, request));
            }
            _ => self.start_as(entered, request),
        }
        Ok(())
    }

    /// In the order of entry, and with no key waiting for it.
    pub fn remember(&mut self, text: String) {
        let (client, outbox, earlier) =
            (self.client.clone(), self.outbox.clone(), self.scribe.take());
        self.scribe = Some(std::thread::spawn(move || {
            earlier.map(JoinHandle::join);
            // Settings that cannot be read are an error of the turn too, which says so.
            if let Err(error @ savant_sdk::Error::File { .. }) = client.remember_prompt(&text) {
                let problem = render::error_text(&format!("the history was not saved: {error}"));
                let _ = outbox.send((NO_JOB, Message::Print(problem)));
            }
        }));
    }

    /// For a request that a key makes.
    pub fn start(&mut self, request: Request) {
        self.start_as(UserMessage::default(), request);
    }

    fn start_as(&mut self, entered: UserMessage, request: Request) {
        self.started += 1;
        let is_unseen = matches!(request, Request::CheckFiles);
        let (cancel, steering) = (CancellationToken::new(), Steering::default());
        let (id, outbox, can_ask) = (self.started, self.outbox.clone(), self.can_ask);
        let job = Job {
            id,
            cancel: cancel.clone(),
            steering: steering.clone(),
            since: Instant::now(),
            is_turn: false,
            has_answered: false,
            yields: request.is_audit(),
            ran_the_loop: false,
            is_spare: matches!(request, Request::Learn),
        };
        let console =
            Console { job: id, outbox, shared: self.shared.clone(), cancel, steering, can_ask };
        let spawned = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            console::attach(console);
            let work = AssertUnwindSafe(|| crate::complete(request.perform(entered)));
            console::send(Message::Ended { exit_code: catch_unwind(work).unwrap_or(1) });
        });
        match spawned {
            // Nothing waits for it, and there is nothing in it to interrupt.
            Ok(_) if is_unseen => {}
            Ok(_) if self.main.is_some() => self.sides.push(job),
            Ok(_) => self.main = Some(job),
            Err(error) => self.tell(Message::Print(render::error_text(&error.to_string()))),
        }
    }

    /// Nothing watches the files, so call it when the operator may have edited them.
    pub fn check_files(&mut self) {
        if self.main.is_none() && self.shared.lock().meter.judged().is_some() {
            self.start(Request::CheckFiles);
        }
    }

    /// When the Scribe should start on the conversations that have ended, if the session stays idle.
    pub fn review_due(&self) -> Option<Instant> {
        let delay = self.shared.lock().review_delay.filter(|_| self.is_idle() && self.can_ask)?;
        self.active.checked_add(delay)
    }

    pub fn review_if_due(&mut self) {
        if self.review_due().is_some_and(|due| due <= Instant::now()) {
            self.shared.lock().review_delay = None;
            self.start(Request::Learn);
        }
    }

    /// Call it with each message before the view acts on it.
    pub fn follow(&mut self, id: u64, message: &Message) {
        match (message, self.main.as_mut().filter(|job| job.id == id)) {
            (Message::Event(event), Some(job)) => job.follow(event),
            (Message::Ended { exit_code }, Some(_)) => {
                self.exit_code = *exit_code;
                self.go_on();
            }
            (Message::Ended { .. }, None) => self.sides.retain(|job| job.id != id),
            _ => {}
        }
    }

    fn go_on(&mut self) {
        self.shared.lock().gave_way = false;
        self.active = Instant::now();
        let Some(Job { steering, ran_the_loop, .. }) = self.main.take().filter(|_| !self.is_ending)
        else {
            return;
        };
        let unheard = UserMessage::from(steering.take().join("\n\n"));
        match unheard.text.is_empty() {
            true => {}
            false if ran_the_loop => self.tell(Message::Draft(unheard)),
            false => self.queue.push_front((unheard.clone(), Request::Prompt(unheard.text))),
        }
        if let Some((entered, request)) = self.queue.pop_front() {
            self.start_as(entered, request);
        }
    }

    /// Stops the job with this number, or else the newest. It says whether there was one. What was
    /// waiting for that job goes back to the composer.
    pub fn interrupt(&mut self, id: Option<u64>) -> bool {
        let mut jobs = self.sides.iter().rev().chain(&self.main);
        let Some(job) = jobs.find(|job| id.map_or(!job.cancel.is_cancelled(), |id| id == job.id))
        else {
            return false;
        };
        job.cancel.cancel();
        if self.is_main(job.id) {
            // Joined to a message, a command would be only words.
            for (entered, request) in std::mem::take(&mut self.queue).into_iter().rev() {
                self.tell(match request {
                    Request::Prompt(_) if !entered.text.starts_with('/') => Message::Draft(entered),
                    _ => Message::Print(
                        paint(DIM, &format!("not run: {}", headline(&entered.text, 200))) + "\n",
                    ),
                });
            }
            self.take_back().into_iter().for_each(|unheard| self.tell(Message::Draft(unheard)));
        }
        true
    }

    /// The last message that still waits.
    pub fn take_back(&mut self) -> Option<UserMessage> {
        let unheard = || {
            Some(self.main.as_ref()?.steering.take().join("\n\n")).filter(|text| !text.is_empty())
        };
        self.queue.pop_back().map(|(entered, _)| entered).or_else(|| unheard().map(Into::into))
    }

    pub fn end(&mut self) {
        self.is_ending = true;
        self.sides.iter().chain(&self.main).for_each(|job| job.cancel.cancel());
    }

    /// Waits for the jobs to end, and gives `show` what they print meanwhile.
    pub async fn wind_down(&mut self, inbox: &mut Inbox, mut show: impl FnMut(&str)) {
        self.end();
        let last = async {
            while let Some((id, message)) =
                if self.is_idle() { inbox.try_recv().ok() } else { inbox.recv().await }
            {
                self.follow(id, &message);
                if let Message::Print(text) = message {
                    show(&text);
                }
            }
        };
        let _ = tokio::time::timeout(LAST_WAIT, last).await;
        self.scribe.take().map(JoinHandle::join);
    }

    pub fn is_idle(&self) -> bool {
        self.main.is_none() && self.sides.is_empty()
    }

    pub fn is_main(&self, id: u64) -> bool {
        self.main.as_ref().is_some_and(|job| job.id == id)
    }

    /// How long the job that has the floor has run.
    pub fn elapsed(&self) -> Option<Duration> {
        self.main.as_ref().map(|job| job.since.elapsed())
    }

    pub fn is_auditing(&self) -> bool {
        self.main.as_ref().is_some_and(|job| job.yields)
    }

    /// What the operator has entered that is yet to be taken up, in order.
    pub fn waiting(&self) -> Vec<(Delivery, String)> {
        let steered = self.main.iter().flat_map(|job| job.steering.unheard());
        let queued = self.queue.iter().map(|(entered, _)| &entered.text);
        let short = |text: &str| headline(text, 400).into_owned();
        let steered = steered.map(|text| (Delivery::AtNextStep, short(&text)));
        steered.chain(queued.map(|text| (Delivery::Afterwards, short(text)))).collect()
    }

    fn tell(&self, message: Message) {
        let _ = self.outbox.send((NO_JOB, message));
    }
}

impl Job {
    fn follow(&mut self, event: &Event) {
        match event {
            Event::Reply(reply) => self.has_answered = reply.calls().next().is_none(),
            Event::CheckStarted { .. } | Event::Phase { fid: None, .. } => {
                self.yields |= self.has_answered
            }
            Event::Fid { .. } => self.ran_the_loop = true,
            Event::Note { .. } | Event::Prompt(_) | Event::Result(_) => {
                (self.has_answered, self.yields) = (false, false);
                self.is_turn = !matches!(event, Event::Result(_));
            }
            _ => {}
        }
    }
}
