//! What a turn would work with, for a front end to show and to offer choices from.

use std::path::Path;

use savant_common::settings::Terminal;
use savant_common::{Mode, ModelId, Permissions, Rule};
pub use savant_llm_providers::Provider;
use savant_llm_providers::{ErrorKind, SetupError};

use crate::{Error, SavantClient, Task, settings};

/// The model that a task would get.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelInUse {
    pub id: ModelId,
    pub context_tokens: Option<u64>,
    pub effort: Option<String>,
}

impl Error {
    /// Whether no provider has been set up at all, as against one that is set up wrongly.
    pub fn is_no_model(&self) -> bool {
        matches!(self, Self::Model(SetupError::NoModel))
    }

    pub fn is_missing_key(&self) -> bool {
        matches!(self, Self::Model(SetupError::MissingKey { .. }))
    }

    /// Whether a provider turned down the key, or the lack of one.
    pub fn is_refused_key(&self) -> bool {
        matches!(self, Self::Model(SetupError::Listing(error)) if error.kind == ErrorKind::Auth)
    }
}

impl SavantClient {
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn terminal_settings(&self) -> Result<Terminal, Error> {
        Ok(settings::user(&self.home)?.terminal)
    }

    /// `last` is the model of the conversation that the task goes on with.
    pub async fn model_for(&self, task: &Task, last: Option<ModelId>) -> Result<ModelInUse, Error> {
        let (mut models, _) = self.models(task, last, &self.effective_settings()?.settings).await?;
        let model = models.swap_remove(0);
        Ok(ModelInUse { id: model.id, context_tokens: model.context_tokens, effort: model.effort })
    }

    /// `last` is the mode of the conversation that the task goes on with.
    pub fn mode_for(&self, task: &Task, last: Mode) -> Result<Mode, Error> {
        let usual = self.effective_settings()?.after(last).mode;
        Ok(self.mode_of(task, usual))
    }

    /// The built-in ones.
    pub fn providers(&self) -> Vec<Provider> {
        savant_llm_providers::providers()
    }

    /// The chat models that a provider lists. Asking is free, and tests its key, and
    /// its address or the one given.
    pub async fn models_of(
        &self,
        provider: &str,
        address: Option<&str>,
        task: &Task,
    ) -> Result<Vec<ModelId>, Error> {
        let mut settings = self.effective_settings()?.settings;
        if let Some(address) = address {
            settings.providers.entry(provider.into()).or_default().base_url = Some(address.into());
        }
        let keys =
            self.with_saved_keys(task.profile.as_deref(), &settings, |name| name == provider)?;
        Ok(savant_llm_providers::models_of(provider, &settings, &keys).await?)
    }

    /// The rules in the settings, and apart from them the answers of "always" in this project.
    pub fn permissions(&self) -> Result<(Permissions, Vec<Rule>), Error> {
        let mut settings = self.effective_settings()?.settings;
        let saved = settings.projects.remove(&self.root).unwrap_or_default().allow;
        Ok((settings.permissions, saved))
    }

    /// Takes back an answer of "always".
    pub fn forget_permission(&self, rule: &Rule) -> Result<(), Error> {
        settings::decide(&self.home, &self.root, "allow", &[rule], false)
    }
}
