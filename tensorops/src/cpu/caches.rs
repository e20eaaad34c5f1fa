//! The sizes of the data caches, which blocks are cut to.

use std::sync::LazyLock;

use crate::error::{Error, refuse};

/// Overrides the sizes, as in `32K,512K,32M`: to tune for a processor that is not at hand.
const VARIABLE: &str = "TENSOROPS_CACHES";

/// For a system that reports nothing: the L1 and L2 of a Neoverse N1, N2 or V1, and a modest L3.
const TYPICAL: [usize; 3] = [64 << 10, 1 << 20, 16 << 20];

/// In bytes. L3 is shared, and L1 and L2 are taken to be one core's.
#[derive(Debug, PartialEq)]
pub(super) struct Caches {
    pub l1: usize,
    pub l2: usize,
    pub l3: usize,
}

/// The sizes, and the variable's text if it could not be read.
static CACHES: LazyLock<(Caches, Option<String>)> = LazyLock::new(|| {
    let text = std::env::var(VARIABLE).ok().filter(|text| !text.trim().is_empty());
    match text.as_deref().and_then(Caches::parse) {
        Some(given) => (given, None),
        None => (Caches::new([1, 2, 3].map(reported)), text),
    }
});

pub(super) fn caches() -> &'static Caches {
    &CACHES.0
}

/// Refuses to plan with other sizes than the user asked for.
pub(super) fn check_variable() -> Result<(), Error> {
    if let Some(text) = &CACHES.1 {
        refuse!(Value, "{VARIABLE} must be three sizes, such as 32K,512K,32M, but is {text:?}");
    }
    Ok(())
}

impl Caches {
    /// The bounds keep a block large enough for a tile, and its buffers within the manual's limits.
    fn new(sizes: [Option<usize>; 3]) -> Self {
        let [l1, l2, l3] = [0, 1, 2].map(|level| sizes[level].unwrap_or(TYPICAL[level]));
        let l2 = l2.clamp(256 << 10, 4 << 20);
        Self { l1: l1.clamp(16 << 10, l2 / 2), l2, l3: l3.max(l2) }
    }

    fn parse(text: &str) -> Option<Self> {
        let sizes: Option<Vec<usize>> = text.split(',').map(parse_size).collect();
        Some(Self::new(<[usize; 3]>::try_from(sizes?).ok()?.map(Some)))
    }
}

/// Reads `512K` as Linux writes it, and `512 KiB` or `1m` as people do.
fn parse_size(text: &str) -> Option<usize> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let scale = match unit.trim_start() {
        "K" | "KB" | "KIB" => 1 << 10,
        "M" | "MB" | "MIB" => 1 << 20,
        _ => return None,
    };
    number.parse::<usize>().ok()?.checked_mul(scale)
}

/// The data cache at this level, as the processor or the system reports it.
#[cfg(target_arch = "x86_64")]
fn reported(level: u8) -> Option<usize> {
    let cache = raw_cpuid::CpuId::new().get_cache_parameters()?.find(|cache| {
        cache.level() == level && cache.cache_type() != raw_cpuid::CacheType::Instruction
    })?;
    let set = cache.associativity() * cache.physical_line_partitions();
    Some(set * cache.coherency_line_size() * cache.sets())
}

/// Performance level 0 is the fast cores. A cluster of them shares an L2, which is the last cache.
#[cfg(all(not(target_arch = "x86_64"), target_os = "macos"))]
fn reported(level: u8) -> Option<usize> {
    use sysctl::Sysctl;
    let read = |name: &str| {
        let text = sysctl::Ctl::new(&format!("hw.perflevel0.{name}")).ok()?.value_string().ok()?;
        text.parse::<usize>().ok()
    };
    match level {
        1 => read("l1dcachesize"),
        2 => read("l2cachesize")?.checked_div(read("cpusperl2")?),
        _ => read("l2cachesize"),
    }
}

#[cfg(not(any(target_arch = "x86_64", target_os = "macos")))]
fn reported(level: u8) -> Option<usize> {
    listed_in("/sys/devices/system/cpu/cpu0/cache".as_ref(), level)
}

/// Linux describes each of a core's caches in a folder of its own.
#[cfg(any(test, not(any(target_arch = "x86_64", target_os = "macos"))))]
fn listed_in(folder: &std::path::Path, level: u8) -> Option<usize> {
    folder.read_dir().ok()?.flatten().find_map(|cache| {
        let read = |name| std::fs::read_to_string(cache.path().join(name)).ok();
        let is_wanted =
            read("level")?.trim().parse() == Ok(level) && read("type")?.trim() != "Instruction";
        parse_size(&read("size").filter(|_| is_wanted)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let zen3 = Some(Caches { l1: 32768, l2: 524_288, l3: 33_554_432 });
        assert_eq!(Caches::parse("32K,512K,32M"), zen3);
        assert_eq!(Caches::parse(" 32 KiB, 512kb ,32m\n"), zen3);
        for ambiguous in ["32,512,32", "32K,512K", "32K,512K,32M,1G", "K,K,K", "-1K,1M,2M"] {
            assert_eq!(Caches::parse(ambiguous), None, "{ambiguous}");
        }
    }

    #[test]
    fn linux_lists_data_caches_beside_instruction_caches() {
        let folder = std::env::temp_dir().join(format!("tensorops-caches-{}", std::process::id()));
        let listing =
            [["1", "Instruction", "32K"], ["1", "Data", "64K"], ["2", "Unified", "2048K"]];
        for (index, values) in listing.into_iter().enumerate() {
            let cache = folder.join(format!("index{index}"));
            std::fs::create_dir_all(&cache).unwrap();
            for (name, value) in ["level", "type", "size"].into_iter().zip(values) {
                std::fs::write(cache.join(name), format!("{value}\n")).unwrap();
            }
        }
        let sizes = [1, 2, 3].map(|level| listed_in(&folder, level));
        std::fs::remove_dir_all(folder).unwrap();
        assert_eq!(sizes, [Some(64 << 10), Some(2 << 20), None]);
    }
}
