//! The code graph of the project.

pub use savant_knowledge_graph::{
    Answer, CallEdge, Entry, Format, Index, Query, QueryError, Relation, Site, Summary,
};

use crate::{Error, SavantClient};

impl SavantClient {
    /// Up to date with the files as they are now.
    pub fn index(&self) -> Result<Index, Error> {
        Ok(Index::open(&self.root, &self.home, self.project_secrets()?)?)
    }

    /// The same, and with every part of the stored index checked for damage.
    pub fn verified_index(&self) -> Result<Index, Error> {
        Ok(Index::verify(&self.root, &self.home, self.project_secrets()?)?)
    }

    /// A path that the operator wrote, relative to the project if it names something there.
    pub fn relative(&self, path: &str) -> String {
        let real = self.folder.join(path).canonicalize().ok();
        real.and_then(|real| Some(real.strip_prefix(&self.root).ok()?.display().to_string()))
            .unwrap_or(path.into())
    }

    pub(crate) fn project_secrets(
        &self,
    ) -> Result<std::sync::Arc<savant_workspace::Secrets>, Error> {
        self.secrets(vec![self.root.clone()], &self.effective_settings()?.settings)
    }
}
