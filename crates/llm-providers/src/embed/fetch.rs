//! Downloads the local model. A file gets its name only once its hash is the pinned one.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::Duration;

use reqwest::{Url, redirect};
use ring::digest::{Context, SHA256};
use savant_common::Environment;
use tokio::time::timeout;

use super::{EmbedError, LOCAL_MODEL, VOCABULARY, WEIGHTS, local_folder};
use crate::endpoint::{is_loopback, proxy, variable};
use crate::http::{pool, root_cause};

const HUB: &str = "https://huggingface.co";
const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
const IDLE: Duration = Duration::from_secs(60);

struct Pinned {
    name: &'static str,
    bytes: usize,
    sha256: &'static str,
}

const FILES: [Pinned; 2] = [
    Pinned {
        name: VOCABULARY,
        bytes: 231_508,
        sha256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
    },
    Pinned {
        name: WEIGHTS,
        bytes: 90_868_376,
        sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    },
];

/// Fetches each file that is missing or damaged, from Hugging Face or `HF_ENDPOINT`. `progress` gets
/// the bytes so far and in all.
pub async fn fetch_local_model(
    home: &Path,
    env: &Environment,
    progress: &mut (dyn FnMut(usize, usize) + Send),
) -> Result<(), EmbedError> {
    let folder = local_folder(home);
    let wanted: Vec<_> = FILES.iter().filter(|file| !file.is_in(&folder)).collect();
    let (mut done, total) = (0, wanted.iter().map(|file| file.bytes).sum());
    for file in wanted {
        let mut count = |bytes| {
            done += bytes;
            progress(done, total);
        };
        file.fetch(&folder, env, &mut count).await.map_err(|cause| EmbedError::Fetch {
            file: file.name,
            cause: cause.downcast_ref().map_or_else(|| cause.to_string(), root_cause),
        })?;
    }
    Ok(())
}

impl Pinned {
    fn is_in(&self, folder: &Path) -> bool {
        let Ok(file) = File::open(folder.join(self.name)) else { return false };
        let (mut reader, mut hash) = (BufReader::new(file), Context::new(&SHA256));
        while let Ok(bytes @ [_, ..]) = reader.fill_buf() {
            hash.update(bytes);
            let length = bytes.len();
            reader.consume(length);
        }
        hex::encode(hash.finish()) == self.sha256
    }

    async fn fetch(
        &self,
        folder: &Path,
        env: &Environment,
        count: &mut (dyn FnMut(usize) + Send),
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let hub = variable(env, "HF_ENDPOINT").unwrap_or(HUB).trim_end_matches('/');
        let url = Url::parse(&format!("{hub}/{LOCAL_MODEL}/resolve/{REVISION}/{}", self.name));
        let url = url.ok().filter(Url::has_host).ok_or("HF_ENDPOINT is not a valid address")?;
        let proxy = if is_loopback(&url) { None } else { proxy(&url, env)? };
        // The hub redirects to its storage, and the request holds no key.
        let client = pool(proxy.map(|(proxy, _)| proxy), true, redirect::Policy::default())?;
        let silence = |_| format!("the server sent nothing for {} s", IDLE.as_secs());
        let mut response = timeout(IDLE, client.get(url).send()).await.map_err(silence)??;
        if !response.status().is_success() {
            return Err(format!("the server answered HTTP {}", response.status()).into());
        }
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        let (mut hash, mut length) = (Context::new(&SHA256), 0);
        while length <= self.bytes
            && let Some(chunk) = timeout(IDLE, response.chunk()).await.map_err(silence)??
        {
            file.write_all(&chunk)?;
            hash.update(&chunk);
            length += chunk.len();
            count(chunk.len());
        }
        if hex::encode(hash.finish()) != self.sha256 {
            return Err(format!("what came does not have the SHA-256 {}", self.sha256).into());
        }
        file.as_file().sync_all()?;
        Ok(file.persist(folder.join(self.name)).map(drop)?)
    }
}
