//! Signed receipts: what was audited, what was run, how it went, and who wrote what.
//!
//! The signature is Ed25519, over the receipt as compact JSON in the order written. The key is made
//! on first use, and no command in the sandbox can read it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::SystemTime;

use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use savant_agents::ORCHESTRATOR;
use savant_common::text::decode;
use savant_common::{
    CheckKind, CheckStatus, Event, Experiment, Finding, ModelId, Outcome, SessionId, TestCounts,
    TreeId, Verdict,
};
use savant_store::Store;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Operator, SavantClient};

pub(crate) const KEY_FILE: &str = "attestation.key";
const KEY_PREFIX: &str = "savant-ed25519-1:";
const VERSION: u32 = 1;
/// Authors are looked for in this many of the project's latest conversations.
const MAX_CONVERSATIONS: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub version: u32,
    /// The version of Savant that made it.
    pub savant: String,
    /// Since the Unix epoch.
    pub signed_ms: i64,
    pub verdict: Verdict,
    pub base: TreeId,
    pub tree: TreeId,
    pub checks: Vec<Checked>,
    pub experiments: Vec<Experiment>,
    /// Those that count, and those that the operator accepted.
    pub findings: Vec<Finding>,
    /// For each changed file, who left it as it is. `None` if Savant did not.
    pub authors: BTreeMap<String, Option<Author>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub kind: CheckKind,
    pub command: String,
    pub status: CheckStatus,
    pub exit_code: Option<i32>,
    pub tests: Option<TestCounts>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Author {
    pub role: String,
    pub model: ModelId,
    pub session: SessionId,
    pub turn: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    receipt: Value,
    key: String,
    signature: String,
}

/// A receipt whose signature holds.
#[derive(Debug, Clone, PartialEq)]
pub struct ReceiptCheck {
    pub receipt: Receipt,
    /// Whether the project's files, less the receipt, are the ones that it is of.
    pub matches_files: bool,
}

impl SavantClient {
    /// A signed receipt for the outcome of [`Self::audit`], as JSON.
    pub fn attest(&self, outcome: &Outcome, _: &Operator) -> Result<String, Error> {
        let (base, tree) = outcome
            .base
            .clone()
            .zip(outcome.tree.clone())
            .filter(|(base, tree)| base != tree)
            .ok_or(Error::NothingTo("attest"))?;
        let checks = outcome.evidence.iter().map(|run| Checked {
            kind: run.kind,
            command: run.command.clone(),
            status: run.status,
            exit_code: run.exit_code,
            tests: run.tests,
        });
        let receipt = Receipt {
            version: VERSION,
            savant: env!("CARGO_PKG_VERSION").into(),
            signed_ms: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64,
            verdict: outcome.verdict,
            checks: checks.collect(),
            experiments: outcome.experiments.clone(),
            findings: outcome
                .findings
                .iter()
                .chain(outcome.notes.iter().filter(|note| note.accepted))
                .cloned()
                .collect(),
            authors: self.authors(outcome, &tree)?,
            base,
            tree,
        };
        let (key, receipt) =
            (self.signing_key()?, serde_json::to_value(receipt).unwrap_or_default());
        let signature = hex::encode(key.sign(receipt.to_string().as_bytes()));
        Ok(serde_json::to_string_pretty(&Envelope {
            receipt,
            key: hex::encode(key.public_key()),
            signature,
        })
        .unwrap_or_default()
            + "\n")
    }

    /// What others need in order to check this user's receipts.
    pub fn public_key(&self) -> Result<String, Error> {
        Ok(hex::encode(self.signing_key()?.public_key()))
    }

    /// Checks a receipt with no network. It must be signed with `key`, or by default with this
    /// user's. `own_path` is where it lies in the project, if it does.
    pub fn check_receipt(
        &self,
        bytes: &[u8],
        key: Option<&str>,
        own_path: &str,
    ) -> Result<ReceiptCheck, Error> {
        let malformed = |error: serde_json::Error| {
            Error::Receipt(format!("it is not in Savant's format: {error}"))
        };
        let envelope: Envelope = serde_json::from_str(&decode(bytes)).map_err(malformed)?;
        let [signer, signature] =
            [&envelope.key, &envelope.signature].map(|text| hex::decode(text).unwrap_or_default());
        let signed = UnparsedPublicKey::new(&ED25519, signer)
            .verify(envelope.receipt.to_string().as_bytes(), &signature);
        signed.map_err(|_| Error::Receipt("its signature does not match what it says".into()))?;
        let expected = key.map_or_else(|| self.public_key(), |key| Ok(key.trim().into()))?;
        if !envelope.key.eq_ignore_ascii_case(&expected) {
            return Err(Error::Receipt(format!(
                "it is signed with another key, {}; if you know that to be the signer's, pass it with --key",
                envelope.key
            )));
        }
        if envelope.receipt["version"] != VERSION {
            return Err(Error::Receipt(format!(
                "this Savant reads version {VERSION}, not {}",
                envelope.receipt["version"]
            )));
        }
        let receipt: Receipt = serde_json::from_value(envelope.receipt).map_err(malformed)?;
        let mut snapshots = self.snapshots(None)?;
        let tree = snapshots.take()?.tree;
        let matches_files = tree == receipt.tree
            || snapshots.with_content(&tree, own_path.as_ref(), None)? == receipt.tree;
        Ok(ReceiptCheck { receipt, matches_files })
    }

    fn authors(
        &self,
        outcome: &Outcome,
        tree: &TreeId,
    ) -> Result<BTreeMap<String, Option<Author>>, Error> {
        let (store, snapshots) = (Store::open(&self.home)?, self.snapshots(None)?);
        let mut authors: BTreeMap<_, _> =
            outcome.changes.iter().map(|change| (change.path.clone(), None)).collect();
        for summary in store.sessions(Some(&self.root))?.into_iter().take(MAX_CONVERSATIONS).rev() {
            let (mut model, mut agents, mut writers) = (None, BTreeMap::new(), BTreeMap::new());
            for event in store.history(&summary.id)?.events {
                match event {
                    Event::TurnStarted { model: started, .. } => {
                        (model, writers) = (Some(started), BTreeMap::new())
                    }
                    Event::AgentStarted { agent, role, model, .. } => {
                        drop(agents.insert(agent, (role, model)))
                    }
                    Event::AgentFinished { agent, changed, .. } => {
                        writers.extend(
                            changed
                                .into_iter()
                                .filter_map(|path| Some((path, agents.get(&agent)?.clone()))),
                        );
                    }
                    Event::ToolStarted { writes, .. } => {
                        writes.iter().for_each(|(path, _)| drop(writers.remove(path)))
                    }
                    Event::Checkpoint(point) if point.folder.is_none() => {
                        let Some((after, model)) = point.after.zip(model.as_ref()) else {
                            continue;
                        };
                        for (path, author) in &mut authors {
                            let [was, left, is] = [&point.before.tree, &after.tree, tree]
                                .map(|tree| snapshots.id_of(tree, path));
                            if was != left && left == is {
                                let (role, model) = writers
                                    .get(path)
                                    .cloned()
                                    .unwrap_or((ORCHESTRATOR.into(), model.clone()));
                                *author = Some(Author {
                                    role,
                                    model,
                                    session: summary.id.clone(),
                                    turn: point.turn,
                                });
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(authors)
    }

    fn signing_key(&self) -> Result<Ed25519KeyPair, Error> {
        let path = self.home.join(KEY_FILE);
        let make = || -> io::Result<()> {
            let (mut seed, mut file) = ([0; 32], tempfile::NamedTempFile::new_in(&self.home)?);
            SystemRandom::new()
                .fill(&mut seed)
                .map_err(|_| io::Error::other("the system has no random numbers"))?;
            writeln!(file, "{KEY_PREFIX}{}", hex::encode(seed))?;
            // Another process may have been quicker, and then its key stands.
            file.persist_noclobber(&path)
                .map(drop)
                .or_else(|failure| if path.exists() { Ok(()) } else { Err(failure.error) })
        };
        let bytes = if path.exists() { Ok(()) } else { make() }
            .and_then(|()| std::fs::read(&path))
            .map_err(Error::at(&path))?;
        let seed =
            decode(&bytes).trim().strip_prefix(KEY_PREFIX).and_then(|seed| hex::decode(seed).ok());
        let key = seed.and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed).ok());
        key.ok_or_else(|| {
            Error::at(&path)(io::Error::other(
                "this is no signing key; remove the file to get a new one",
            ))
        })
    }
}
