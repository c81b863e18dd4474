//! Tells whether a file may have changed, without reading it.

use rustix::fs::Stat;

/// A digest of a file's identity, size and times. `UNSURE` equals no later stamp.
pub(super) type Stamp = u64;
pub(super) const UNSURE: Stamp = 0;
pub(super) const ABSENT: Stamp = 1;

/// A file changed within a tick of the file system's clock, as of `now_ns`, could change again unseen.
pub(super) fn stamp(stat: &Stat, now_ns: i128) -> Stamp {
    let tick_ns = if stat.st_ctime_nsec == 0 { 2_000_000_000 } else { 20_000_000 };
    let changed_ns = i128::from(stat.st_ctime) * 1_000_000_000 + i128::from(stat.st_ctime_nsec);
    if changed_ns + tick_ns > now_ns { UNSURE } else { digest(stat) }
}

pub(super) fn digest(stat: &Stat) -> Stamp {
    let times = [stat.st_ctime as u64, stat.st_mtime as u64];
    let fractions = [stat.st_ctime_nsec, stat.st_mtime_nsec].map(|ns| i128::from(ns) as u64);
    [stat.st_ino, stat.st_size as u64].into_iter().chain(times).chain(fractions).fold(ABSENT, mix)
}

pub(super) fn mix(digest: Stamp, value: u64) -> Stamp {
    (digest.rotate_left(26) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).max(ABSENT + 1)
}

pub(super) fn combine(a: Stamp, b: Stamp) -> Stamp {
    if a == UNSURE || b == UNSURE { UNSURE } else { mix(a, b) }
}

pub(super) fn same(now: Stamp, before: Stamp) -> bool {
    now != UNSURE && now == before
}
