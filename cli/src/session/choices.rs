//! What the operator chooses for the turns to come: model, effort, mode and permissions.

use clap::ValueEnum;
use savant_common::settings::PROJECT_FILE;
use savant_common::{Mode, ModelId, Permissions, Rule};
use savant_sdk::{SavantClient, Task};

use super::slash::{Dev, Permit};
use crate::dialog::{Choice, pick};
use crate::render::{self, BOLD, DIM, harmless, paint};
use crate::{Failure, console, options};

const EFFORTS: [&str; 4] = ["default", "low", "medium", "high"];

/// Works out again which mode and model the next turn would get.
pub async fn refresh(client: &SavantClient) -> Result<(), Failure> {
    let (task, meter) =
        (console::task()?, console::state(|state| state.meter.clone()).unwrap_or_default());
    let mode = client.mode_for(&task, meter.mode)?;
    console::state(|state| state.mode = state.task.mode.unwrap_or(mode));
    let model = client.model_for(&task, meter.model).await;
    console::state(|state| state.model = model.as_ref().ok().cloned());
    Ok(model.map(drop)?)
}

pub async fn model(
    client: &SavantClient,
    named: Option<ModelId>,
    is_default: bool,
) -> Result<(), Failure> {
    let model = match named {
        Some(model) => model,
        None => {
            let current = console::state(|state| Some(state.model.as_ref()?.id.clone())).flatten();
            let current = current.ok_or("no provider is set up; /provider does that")?;
            let listed = client.models_of(&current.provider, None, &console::task()?).await?;
            let Some(model) = pick_model(listed, Some((&current.name, "in use"))).await else {
                return Ok(());
            };
            model
        }
    };
    let in_use =
        client.model_for(&Task { model: Some(model.clone()), ..console::task()? }, None).await?;
    if is_default {
        client.configure("model", Some(&model.to_string()))?;
    }
    render::say(&format!(
        "The model is now {model}{}.",
        if is_default { ", for new sessions too" } else { "" }
    ));
    console::state(|state| (state.task.model, state.model) = (Some(model), Some(in_use)));
    Ok(())
}

/// The one that `first` names leads the list, with a note.
pub async fn pick_model(mut models: Vec<ModelId>, first: Option<(&str, &str)>) -> Option<ModelId> {
    let note =
        |model: &ModelId| first.filter(|(name, _)| *name == model.name).map(|(_, note)| note);
    models.sort_by_key(|model| note(model).is_none());
    pick("Which model?", models, |model| Choice::new(model, note(model).unwrap_or_default())).await
}

pub async fn effort(client: &SavantClient, named: Option<String>) {
    let level = match named {
        Some(level) => level.to_lowercase(),
        None => match pick("How hard should the model reason?", EFFORTS.into(), |level| {
            Choice::new(level, "")
        })
        .await
        {
            Some(level) => level.into(),
            None => return,
        },
    };
    render::say(&format!("The effort is now {level}."));
    console::state(|state| state.task.effort = Some(level).filter(|level| level != EFFORTS[0]));
    // With no model, the choice waits for one.
    let _ = refresh(client).await;
}

pub async fn mode(named: Option<options::Mode>) {
    let describe = |mode: &options::Mode| {
        let help =
            mode.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string));
        Choice::new(Mode::from(*mode), help.unwrap_or_default())
    };
    let chosen = match named {
        Some(mode) => Some(mode),
        None => pick("Which mode?", options::Mode::value_variants().into(), describe).await,
    };
    if let Some(mode) = chosen {
        console::state(|state| (state.task.mode, state.mode) = (Some(mode.into()), mode.into()));
        let Choice { label, note, .. } = describe(&mode);
        render::say(&format!("The next turn is in {label} mode. {note}."));
    }
}

pub fn next_mode() {
    console::state(|state| {
        state.mode = match state.mode {
            Mode::Hybrid => Mode::Strict,
            Mode::Strict => Mode::Analyze,
            Mode::Analyze | Mode::Scaffold => Mode::Hybrid,
        };
        state.task.mode = Some(state.mode);
    });
}

pub fn permissions(client: &SavantClient, change: Option<Permit>) -> Result<(), Failure> {
    let Task { permissions: mut own, mut confirm, .. } = console::task()?;
    match &change {
        Some(Permit::Allow(written)) => own.allow.push(written.rule()?),
        Some(Permit::Ask(written)) => own.ask.push(written.rule()?),
        Some(Permit::Deny(written)) => own.deny.push(written.rule()?),
        Some(Permit::Forget(written)) => {
            let (rule, before) = (written.rule()?, own.clone());
            [&mut own.allow, &mut own.ask, &mut own.deny]
                .into_iter()
                .for_each(|rules| rules.retain(|own| *own != rule));
            if client.permissions()?.1.contains(&rule) {
                client.forget_permission(&rule)?;
            } else if own == before {
                return Err(format!(
                    "`{rule}` is neither a rule of this session nor an answer of \"always\""
                )
                .into());
            }
        }
        Some(Permit::Confirm) => confirm = !confirm,
        None => {}
    }
    console::state(|state| (state.task.permissions, state.task.confirm) = (own.clone(), confirm));
    let (settings, always) = client.permissions()?;
    let mut text = match confirm {
        true => "Every edit and command is asked about.\n".to_owned(),
        false => "Edits and commands inside the sandbox go ahead unasked.\n".to_owned(),
    };
    let always = Permissions { allow: always, ..Permissions::default() };
    for (source, Permissions { allow, ask, deny }) in
        [("this session", own), ("always here", always), ("settings", settings)]
    {
        for (verb, rules) in [("allow", allow), ("ask", ask), ("deny", deny)] {
            let line = |rule: &Rule| {
                format!(
                    "  {} {}  {}\n",
                    paint(BOLD, &format!("{verb:5}")),
                    harmless(&rule.to_string()),
                    paint(DIM, source)
                )
            };
            text.extend(rules.iter().map(line));
        }
    }
    render::print(&text);
    render::say(match change {
        None => "To change that: /permissions allow, ask, deny or forget RULE, or confirm.",
        Some(_) => "This holds from the next turn on.",
    });
    Ok(())
}

pub fn scratchpad(client: &SavantClient, change: Option<Dev>) -> Result<(), Failure> {
    if matches!(change, Some(Dev::Override)) && !client.root().join(PROJECT_FILE).is_file() {
        return Err(format!("this project has no {PROJECT_FILE}; /init makes one").into());
    }
    let is_open = console::state(|state| {
        state.task.scratchpad =
            change.map_or(state.task.scratchpad, |change| matches!(change, Dev::Override));
        state.task.scratchpad
    });
    render::say(match is_open {
        Some(true) => "dev/scratchpad/ is open to writes in any mode. /dev off closes it.",
        _ => "dev/scratchpad/ is closed. /dev override opens it to writes in any mode.",
    });
    Ok(())
}
