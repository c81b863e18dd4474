//! A session's start, and the guided set-up of a provider.

use savant_common::ModelId;
use savant_sdk::{Provider, SavantClient};

use super::{choices, recall};
use crate::dialog::{Choice, Dialog, Field, pick};
use crate::render::{self, ACCENT, DIM, paint};
use crate::{Failure, console, decisions};

/// These lead the list, so that each kind of provider is in view.
const COMMON: &[&str] =
    &["anthropic", "openai", "gemini", "openrouter", "ollama", "openai-compatible"];

pub async fn open(client: &SavantClient) -> Result<(), Failure> {
    if console::can_ask() {
        let home = std::env::home_dir().unwrap_or_default();
        let below = client.root().strip_prefix(&home).ok().filter(|_| home.is_absolute());
        let place =
            below.map_or(client.root().into(), |below| std::path::Path::new("~").join(below));
        let about = format!("{} in {}", env!("CARGO_PKG_VERSION"), place.display());
        render::print(&format!("{} {}\n", paint(ACCENT.bold(), "Savant"), paint(DIM, &about)));
    }
    if let Some(which) = console::state(|state| state.task.resume.take()).flatten() {
        recall::show(client, &which)?;
    }
    match choices::refresh(client).await {
        Err(failure)
            if console::can_ask()
                && failure.downcast_ref().is_some_and(savant_sdk::Error::is_no_model) =>
        {
            render::print(&render::hanging(
                "\nSavant needs a model. This takes a minute, and is asked only once.",
                "",
            ));
            provider(client, None).await
        }
        Err(failure) if console::can_ask() => {
            Err(format!("{failure}\n/provider sets one up.").into())
        }
        result => result,
    }
}

/// Goes on until a model is chosen, or the operator leaves a question open.
pub async fn provider(client: &SavantClient, mut named: Option<String>) -> Result<(), Failure> {
    loop {
        let mut providers = client.providers();
        providers.sort_by_key(|provider| !COMMON.contains(&provider.name));
        let chosen = match named.take() {
            Some(name) => {
                let found =
                    providers.into_iter().find(|known| known.name.eq_ignore_ascii_case(&name));
                Some(found.ok_or(format!("there is no provider `{name}`; /provider lists them"))?)
            }
            None => pick("Where does your model run?", providers, describe).await,
        };
        let Some(provider) = chosen else {
            render::say("Nothing was set up. /provider starts again.");
            return Ok(());
        };
        match connect(client, provider).await {
            Ok(Some(model)) => return choices::model(client, Some(model), true).await,
            Ok(None) => {}
            Err(failure) => render::error(&failure.to_string()),
        }
    }
}

fn describe(Provider { name, address, default_model }: &Provider) -> Choice {
    Choice::new(
        name,
        match (default_model, address) {
            (Some(_), _) => "with an API key",
            (None, Some(_)) => "a server on this machine",
            (None, None) => "any other server, by its address",
        },
    )
}

/// Asks for what the provider lacks, and then for one of its models.
async fn connect(
    client: &SavantClient,
    Provider { name, address, default_model }: Provider,
) -> Result<Option<ModelId>, Failure> {
    let task = console::task()?;
    let list = async |address: Option<&str>| {
        task.cancel
            .run_until_cancelled(client.models_of(name, address, &task))
            .await
            .ok_or("interrupted")
    };
    let mut listed = list(None).await?;
    while address.is_none() && listed.as_ref().is_err_and(|error| !error.is_refused_key()) {
        let dialog = Dialog::new("Its address, such as http://127.0.0.1:8000/v1", Field::Words);
        let Some(given) = dialog.words().await else { return Ok(None) };
        let given = if given.contains("://") { given } else { format!("http://{given}") };
        let save = || client.configure(&format!("providers.{name}.base_url"), Some(&given));
        listed = list(Some(&given)).await?;
        let Some(error) = listed.as_ref().err().filter(|error| !error.is_refused_key()) else {
            save()?;
            break;
        };
        render::error(&error.to_string());
        // Not every server lists its models.
        let ways = [('a', "give another address"), ('m', "keep it, and name the model")];
        if Dialog::keyed("No models were found there.", &ways).key().await == Some('m')
            && let Some(model) = Dialog::new("The model's name", Field::Words).words().await
        {
            save()?;
            return Ok(Some(ModelId { provider: name.into(), name: model }));
        }
    }
    let lacks_key = |error: &savant_sdk::Error| error.is_refused_key() || error.is_missing_key();
    if listed.as_ref().is_err_and(lacks_key) {
        decisions::login(client, Some(name), task.profile.as_deref(), false).await?;
        listed = list(None).await?;
    }
    Ok(match listed {
        Ok(mut models) if models.len() == 1 => models.pop(),
        Ok(models) => {
            choices::pick_model(models, default_model.map(|model| (model, "recommended"))).await
        }
        Err(error) => return Err(error.into()),
    })
}
