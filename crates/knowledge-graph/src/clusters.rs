//! Groups files that use one another more than they use the rest.

use std::collections::BTreeMap;

use leiden_rs::{GraphDataBuilder, Leiden, LeidenConfig};
use savant_code_map::folder_of;

use crate::graph::Graph;

const SEED: u64 = 1;
/// A community of more files is divided once more.
const LARGE: usize = 80;

pub(crate) struct Cluster {
    pub name: String,
    pub files: Vec<u32>,
}

impl Graph<'_> {
    /// How often each file uses each other one.
    pub fn file_links(&self) -> BTreeMap<(u32, u32), f64> {
        let mut links = BTreeMap::new();
        self.edges()
            .filter(|edge| edge.from.file != edge.to.file)
            .for_each(|edge| *links.entry((edge.from.file, edge.to.file)).or_default() += 1.0);
        links
    }

    /// Largest first. Files with no links are grouped by their top folder.
    pub fn clusters(&self) -> Vec<Cluster> {
        let (index, links) = (self.index, self.file_links());
        let mut degrees = vec![0.0; index.paths.len()];
        links.iter().for_each(|((_, to), uses)| degrees[*to as usize] += uses);
        let mut is_linked = vec![false; index.paths.len()];
        links
            .keys()
            .flat_map(|(from, to)| [from, to])
            .for_each(|file| is_linked[*file as usize] = true);
        let communities = refined(index.paths.len(), &links);
        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        for file in index.files() {
            let top = index.path(file).split_once('/').map_or("", |(top, _)| top);
            groups
                .entry(
                    communities.get(file as usize).filter(|_| is_linked[file as usize]).ok_or(top),
                )
                .or_default()
                .push(file);
        }
        let mut clusters: Vec<_> = groups.into_values().collect();
        clusters.sort_by_key(|files| (std::cmp::Reverse(files.len()), files[0]));
        let named = clusters.into_iter().map(|files| {
            // The deepest folder that holds most of it, and its most used file.
            let mut counts = BTreeMap::<&str, usize>::new();
            let folders = |file: &u32| {
                std::iter::successors(Some(folder_of(index.path(*file))), |folder| {
                    (!folder.is_empty()).then(|| folder_of(folder))
                })
            };
            files
                .iter()
                .flat_map(folders)
                .for_each(|folder| *counts.entry(folder).or_default() += 1);
            let folder = counts
                .into_iter()
                .filter(|(_, count)| count * 2 > files.len())
                .map(|(folder, _)| folder)
                .max_by_key(|folder| folder.len());
            let hub = files
                .iter()
                .max_by(|a, b| degrees[**a as usize].total_cmp(&degrees[**b as usize]))
                .map_or("", |file| index.path(*file));
            let (folder, is_loose) = (
                folder.filter(|folder| !folder.is_empty()).unwrap_or("."),
                !is_linked[files[0] as usize],
            );
            let detail = if is_loose {
                "unlinked"
            } else {
                hub.strip_prefix(folder).map_or(hub, |rest| rest.trim_start_matches('/'))
            };
            Cluster { name: format!("{folder} ({detail})"), files }
        });
        named.collect()
    }
}

/// Each node's community, and its part of that.
fn refined(nodes: usize, links: &BTreeMap<(u32, u32), f64>) -> Vec<(usize, usize)> {
    let coarse = communities(nodes, links);
    let mut members = BTreeMap::<usize, Vec<u32>>::new();
    coarse
        .iter()
        .zip(0..)
        .for_each(|(community, node)| members.entry(*community).or_default().push(node));
    let mut refined: Vec<_> = coarse.iter().map(|community| (*community, 0)).collect();
    for group in members.values().filter(|group| group.len() > LARGE) {
        let place = |node| group.binary_search(node).ok().map(|place| place as u32);
        let inner =
            links.iter().filter_map(|((from, to), uses)| Some(((place(from)?, place(to)?), *uses)));
        for (node, part) in group.iter().zip(communities(group.len(), &inner.collect())) {
            refined[*node as usize].1 = part;
        }
    }
    refined
}

/// Each node's community.
fn communities(nodes: usize, links: &BTreeMap<(u32, u32), f64>) -> Vec<usize> {
    let mut undirected = BTreeMap::<_, f64>::new();
    links.iter().for_each(|((from, to), uses)| {
        *undirected.entry((*from.min(to) as usize, *from.max(to) as usize)).or_default() += uses
    });
    let mut builder = GraphDataBuilder::new(nodes);
    // The root, so that one much used helper does not pull everything together.
    undirected.into_iter().for_each(|((a, b), uses)| _ = builder.add_edge(a, b, uses.sqrt()));
    let found = builder.build().and_then(|graph| {
        Leiden::new(LeidenConfig { seed: Some(SEED), ..LeidenConfig::default() }).run(&graph)
    });
    found
        .map(|found| (0..nodes).map(|node| found.partition.community_of(node)).collect())
        .unwrap_or_default()
}
