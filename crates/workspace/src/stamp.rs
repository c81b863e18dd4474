//! Tells whether a file may have changed, without reading it.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::Stat;

/// A digest of a file's identity, size and times. `UNSURE` equals no later stamp.
pub(crate) type Stamp = u64;
pub(crate) const UNSURE: Stamp = 0;
pub(crate) const ABSENT: Stamp = 1;

/// A file changed within a tick of the file system's clock, as of `now_ns`, could change again unseen.
pub(crate) fn stamp(stat: &Stat, now_ns: i128) -> Stamp {
    let tick_ns = if stat.st_ctime_nsec == 0 { 2_000_000_000 } else { 20_000_000 };
    let changed_ns = i128::from(stat.st_ctime) * 1_000_000_000 + i128::from(stat.st_ctime_nsec);
    if changed_ns + tick_ns > now_ns { UNSURE } else { digest(stat) }
}

pub(crate) fn digest(stat: &Stat) -> Stamp {
    let times = [stat.st_ctime as u64, stat.st_mtime as u64];
    let fractions = [stat.st_ctime_nsec, stat.st_mtime_nsec].map(|ns| i128::from(ns) as u64);
    [stat.st_ino, stat.st_size as u64].into_iter().chain(times).chain(fractions).fold(ABSENT, mix)
}

pub(crate) fn mix(digest: Stamp, value: u64) -> Stamp {
    (digest.rotate_left(26) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).max(ABSENT + 1)
}

pub(crate) fn combine(a: Stamp, b: Stamp) -> Stamp {
    if a == UNSURE || b == UNSURE { UNSURE } else { mix(a, b) }
}

pub(crate) fn same(now: Stamp, before: Stamp) -> bool {
    now != UNSURE && now == before
}

pub(crate) fn now_ns() -> i128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128
}

/// A digest that stays the same only while all these files do, if they have been still for a moment.
pub fn stamp_of(paths: impl IntoIterator<Item = PathBuf>) -> Option<u64> {
    let now = now_ns();
    let stamps = paths.into_iter().map(rustix::fs::stat);
    let all =
        stamps.map(|stat| stat.map_or(ABSENT, |stat| stamp(&stat, now))).fold(ABSENT, combine);
    (all != UNSURE).then_some(all)
}
