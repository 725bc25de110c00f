//! Pairs the skills that left a place with those that came to one, by their contents.
//!
//! A shared support file alone is no move: curators fold one skill's files into another, and undoing
//! that must not remove the other. Candidates are found through maps, so the work stays linear.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::wording::{MOSTLY_THE_SAME, PARTLY_THE_SAME, Percent};
use super::{Move, Moves, Place, Wording};
use crate::difference::Difference;
use crate::skill::name_before_archiving;
use crate::{Digest, Hasher, Node, RelPath, Tree};

/// Among more equal candidates than this, nobody can tell which went where.
const MAX_RIVALS: usize = 16;

/// A `SKILL.md` whose text the [`Matcher`] wants. The file at `path` may still hold it.
pub(crate) struct ManifestAt {
    pub(crate) digest: Digest,
    pub(crate) root: String,
    pub(crate) path: RelPath,
}

/// A skill on one side of a change.
struct Candidate {
    place: Place,
    /// Where its `SKILL.md` is, or for a skill that is a link, the link.
    manifest_path: RelPath,
    /// The digest of its `SKILL.md`, or for a skill that is a link, of the link's text.
    manifest: Digest,
    /// A digest of the path and content of each other file.
    support: BTreeSet<Digest>,
    /// Whether the place has a skill on the other side of the change too.
    is_rewritten: bool,
}

impl Candidate {
    fn of(root: &str, tree: &Tree, skill: &RelPath, is_rewritten: bool) -> Self {
        let manifest_path = tree.manifest_in(skill).unwrap_or(skill).clone();
        let empty = Digest::of("");
        let mut manifest = empty;
        let mut support = BTreeSet::new();
        for (path, node) in tree.within(skill) {
            let content = match node {
                Node::File { sha256, .. } => *sha256,
                Node::Link { target } => Digest::of([b"link to ", &target[..]].concat()),
                Node::Dir { .. } => continue,
            };
            if *path == manifest_path {
                manifest = content;
            } else if content != empty {
                let inside = &path.as_bytes()[skill.as_bytes().len()..];
                let inside = inside.strip_prefix(b"/").unwrap_or(inside);
                support.insert(Digest::of([inside, content.as_bytes()].concat()));
            }
        }
        Self { place: Place::new(root, skill), manifest_path, manifest, support, is_rewritten }
    }

    fn shared_files(&self, other: &Self) -> usize {
        self.support.intersection(&other.support).count()
    }

    /// A move between roots or onto another skill takes two entries, and those do not reach into an archive.
    fn can_become(&self, other: &Self) -> bool {
        let from = &self.place;
        let to = &other.place;
        let touches_archive = from.is_archived() || to.is_archived();
        if from.root != to.root {
            return !touches_archive && !other.is_rewritten;
        }
        let is_nested = from.path.is_within(&to.path) || to.path.is_within(&from.path);
        let takes_two_entries = other.is_rewritten;
        let is_ruled_out = is_nested || (touches_archive && takes_two_entries);
        !is_ruled_out
    }
}

/// Where the two candidates of a pair may lie.
#[derive(Clone, Copy)]
enum Reach {
    SameRoot,
    AnyRoot,
}

/// The indices of the candidates that are alike in some way.
#[derive(Default)]
struct Group {
    leaving: Vec<usize>,
    arriving: Vec<usize>,
}

/// What two candidates must have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Likeness {
    AllFilesAndName,
    ManifestAndName,
    AllFiles,
    Manifest,
    NameAndAFile,
    /// For a skill that goes into an archive or comes out of one, once no text tells better.
    NameAlone,
}

impl Likeness {
    const STRONGEST_FIRST: [Self; 5] =
        [Self::AllFilesAndName, Self::ManifestAndName, Self::AllFiles, Self::Manifest, Self::NameAndAFile];

    /// Equal for two candidates that have this in common.
    fn key(self, candidate: &Candidate) -> Digest {
        let mut hasher = Hasher::default();
        if !matches!(self, Self::NameAndAFile | Self::NameAlone) {
            hasher.update(candidate.manifest.as_bytes());
        }
        if matches!(self, Self::AllFilesAndName | Self::AllFiles) {
            for file in &candidate.support {
                hasher.update(file.as_bytes());
            }
        }
        if !matches!(self, Self::AllFiles | Self::Manifest) {
            hasher.update(name_before_archiving(&candidate.place.path));
        }
        hasher.finish()
    }

    fn accepts(self, from: &Candidate, to: &Candidate) -> bool {
        let came_and_went = !from.is_rewritten && !to.is_rewritten;
        let is_alike = match self {
            Self::NameAndAFile => came_and_went && from.shared_files(to) > 0,
            Self::NameAlone => came_and_went && from.place.is_archived() != to.place.is_archived(),
            _ => true,
        };
        is_alike && from.can_become(to)
    }
}

/// The places whose `SKILL.md` changed so much that another skill may have taken them.
#[derive(Default)]
struct Suspects {
    all: BTreeSet<Place>,
    with_a_kept_file: BTreeSet<Place>,
    /// Those that kept no support file and hardly any text.
    unrecognisable: BTreeSet<Place>,
}

/// Works in two steps, because a planner cannot read: [`Matcher::new`] pairs what digests decide,
/// and [`Matcher::finish`] the rest, given the texts of [`Matcher::wanted_texts`].
pub(crate) struct Matcher {
    leaving: Vec<Candidate>,
    arriving: Vec<Candidate>,
    /// Both sides of each place whose `SKILL.md` changed. Another skill may have taken it.
    rewritten: Vec<(Candidate, Candidate)>,
    moves: Moves,
}

impl Matcher {
    /// Adds to `known`, and leaves alone the places that it has settled.
    pub(crate) fn new(differences: &[Difference], known: Moves) -> Self {
        let mut matcher = Self { leaving: Vec::new(), arriving: Vec::new(), rewritten: Vec::new(), moves: known };
        let has_gone = differences.iter().any(|difference| !difference.gone.is_empty());
        let has_new = differences.iter().any(|difference| !difference.new.is_empty());
        let has_rewritten = differences.iter().any(|difference| !difference.rewritten.is_empty());
        let may_have_moves = has_rewritten || (has_gone && has_new);
        if !may_have_moves {
            return matcher;
        }
        for Difference { root, before, after, gone, new, rewritten, .. } in differences {
            let is_unsettled = |skill: &&RelPath| !matcher.moves.settled.contains(&Place::new(root, skill));
            for skill in gone.iter().filter(is_unsettled) {
                matcher.leaving.push(Candidate::of(root, before, skill, false));
            }
            for skill in new.iter().filter(is_unsettled) {
                matcher.arriving.push(Candidate::of(root, after, skill, false));
            }
            for skill in rewritten.iter().filter(is_unsettled) {
                let sides = (Candidate::of(root, before, skill, true), Candidate::of(root, after, skill, true));
                matcher.rewritten.push(sides);
            }
        }
        matcher.pair_equals();
        matcher.forget_plain_edits();
        matcher
    }

    /// Where no skill came or went, a place that kept a support file was only edited, unless it swapped
    /// its `SKILL.md` with another. That saves reading the texts.
    fn forget_plain_edits(&mut self) {
        if !self.arriving.is_empty() || !self.leaving.is_empty() {
            return;
        }
        let old_manifests: BTreeSet<_> = self.rewritten.iter().map(|(old, _)| old.manifest).collect();
        self.rewritten.retain(|(old, new)| old.shared_files(new) == 0 || old_manifests.contains(&new.manifest));
    }

    pub(crate) fn wanted_texts(&self) -> Vec<ManifestAt> {
        if self.rewritten.is_empty() && (self.leaving.is_empty() || self.arriving.is_empty()) {
            return Vec::new();
        }
        let both_sides = self.rewritten.iter().flat_map(|(old, new)| [old, new]);
        let mut wanted = Vec::new();
        for candidate in self.leaving.iter().chain(&self.arriving).chain(both_sides) {
            let path = candidate.manifest_path.clone();
            wanted.push(ManifestAt { digest: candidate.manifest, root: candidate.place.root.clone(), path });
        }
        wanted
    }

    /// A text that is not in `texts` is like no other, and its place keeps its skill.
    pub(crate) fn finish(mut self, texts: &BTreeMap<Digest, Wording>) -> Moves {
        let known_pairs = self.moves.pairs.len();
        let suspects = self.reconsider_rewritten(texts);
        self.pair_equals();
        let doubtful = self.pair_renamed(texts);
        self.pair_by_name_alone(texts);
        let unpaired = self.leaving.iter().map(|old| &old.place);
        self.moves.unsure.extend(unpaired.filter(|place| doubtful.contains(place)).cloned());
        self.doubt_deletions();
        self.judge_suspects(&suspects, known_pairs);
        // With nothing of the old skill left here or found elsewhere, it was either rewritten or replaced.
        self.moves.unsure.extend(suspects.unrecognisable.difference(&self.moves.replaced).cloned());
        self.moves
    }

    /// Where a `SKILL.md` changed beyond an edit, takes its old side for leaving and its new side for arriving.
    fn reconsider_rewritten(&mut self, texts: &BTreeMap<Digest, Wording>) -> Suspects {
        let mut suspects = Suspects::default();
        for (old, new) in std::mem::take(&mut self.rewritten) {
            let Some(old_text) = texts.get(&old.manifest).filter(|text| text.has_name()) else { continue };
            let Some(new_text) = texts.get(&new.manifest) else { continue };
            let keeps_a_file = old.shared_files(&new) > 0;
            let lost_all_files = !old.support.is_empty() && !keeps_a_file;
            let kept = old_text.kept_in(new_text);
            if kept < PARTLY_THE_SAME && !keeps_a_file && new_text.has_name() {
                suspects.unrecognisable.insert(old.place.clone());
            }
            if kept < MOSTLY_THE_SAME || lost_all_files {
                suspects.all.insert(old.place.clone());
                if keeps_a_file {
                    suspects.with_a_kept_file.insert(old.place.clone());
                }
                self.leaving.push(old);
                self.arriving.push(new);
            }
        }
        suspects
    }

    /// Goes over the pairs after the first `known_pairs`. A suspect that kept a support file most likely kept its
    /// skill, unless one skill left it and another came.
    fn judge_suspects(&mut self, suspects: &Suspects, known_pairs: usize) {
        let found = self.moves.pairs.split_off(known_pairs);
        let left: BTreeSet<_> = found.iter().map(|pair| pair.from.clone()).collect();
        let entered: BTreeSet<_> = found.iter().map(|pair| pair.to.clone()).collect();
        let keeps_its_skill = |place: &Place| {
            suspects.with_a_kept_file.contains(place) && !(left.contains(place) && entered.contains(place))
        };
        for pair in found {
            if keeps_its_skill(&pair.from) || keeps_its_skill(&pair.to) {
                self.moves.unsure.insert(pair.from);
                continue;
            }
            for place in [&pair.from, &pair.to] {
                if suspects.all.contains(place) {
                    self.moves.replaced.insert(place.clone());
                }
            }
            self.moves.pairs.push(pair);
        }
    }

    /// Two real `SKILL.md` files with nothing in common are two skills, whatever their folders are called.
    fn pair_by_name_alone(&mut self, texts: &BTreeMap<Digest, Wording>) {
        let text_of = |candidate: &Candidate| texts.get(&candidate.manifest).filter(|text| text.has_name());
        self.pair_by(Likeness::NameAlone, Reach::SameRoot, &|from, to| match (text_of(from), text_of(to)) {
            (Some(old), Some(new)) => old.lives_on_in(new),
            _ => true,
        });
    }

    fn pair_equals(&mut self) {
        for likeness in Likeness::STRONGEST_FIRST {
            self.pair_by(likeness, Reach::SameRoot, &|_, _| true);
            self.pair_by(likeness, Reach::AnyRoot, &|_, _| true);
        }
    }

    fn groups(&self, likeness: Likeness, reach: Reach) -> Vec<Group> {
        let key_of = |candidate: &Candidate| match reach {
            Reach::SameRoot => (Some(candidate.place.root.clone()), likeness.key(candidate)),
            Reach::AnyRoot => (None, likeness.key(candidate)),
        };
        let mut groups = BTreeMap::<_, Group>::new();
        for (index, candidate) in self.leaving.iter().enumerate() {
            groups.entry(key_of(candidate)).or_default().leaving.push(index);
        }
        for (index, candidate) in self.arriving.iter().enumerate() {
            groups.entry(key_of(candidate)).or_default().arriving.push(index);
        }
        groups.into_values().collect()
    }

    fn pair_by(&mut self, likeness: Likeness, reach: Reach, may_pair: &dyn Fn(&Candidate, &Candidate) -> bool) {
        if self.leaving.is_empty() || self.arriving.is_empty() {
            return;
        }
        let mut pairs = Vec::new();
        for Group { leaving, arriving } in self.groups(likeness, reach) {
            let is_crowded = leaving.len() * arriving.len() > MAX_RIVALS * MAX_RIVALS;
            let mut options = Vec::new();
            for (rank, &from) in leaving.iter().enumerate() {
                // In a crowd, skills are taken to have kept their order.
                let rivals = if is_crowded { arriving.get(rank..=rank).unwrap_or_default() } else { &arriving[..] };
                for &to in rivals {
                    let old = &self.leaving[from];
                    let new = &self.arriving[to];
                    if likeness.accepts(old, new) && may_pair(old, new) {
                        options.push(Pairing { from, to, score: old.shared_files(new) });
                    }
                }
            }
            for (pairing, has_rival) in choose_best(options) {
                if has_rival || is_crowded {
                    self.moves.unsure.insert(self.leaving[pairing.from].place.clone());
                }
                pairs.push(pairing);
            }
        }
        self.accept(&pairs);
    }

    /// A rename changes the `name:` line, and may come with small edits. Returns the places of the
    /// skills that a new one resembles too little, or that several resemble equally.
    fn pair_renamed(&mut self, texts: &BTreeMap<Digest, Wording>) -> BTreeSet<Place> {
        let mut holders_of_line = BTreeMap::<u64, Vec<usize>>::new();
        for (index, candidate) in self.arriving.iter().enumerate() {
            for line in texts.get(&candidate.manifest).into_iter().flat_map(Wording::line_hashes) {
                holders_of_line.entry(line).or_default().push(index);
            }
        }
        // A line that many skills have is boilerplate, and points to none of them.
        holders_of_line.retain(|_, holders| holders.len() <= MAX_RIVALS);

        let mut options = Vec::new();
        let mut doubtful = BTreeSet::new();
        for (from, old) in self.leaving.iter().enumerate() {
            let Some(old_text) = texts.get(&old.manifest) else { continue };
            let holders = old_text.line_hashes().filter_map(|line| holders_of_line.get(&line));
            for to in holders.flatten().copied().collect::<BTreeSet<_>>() {
                let new = &self.arriving[to];
                let Some(new_text) = texts.get(&new.manifest) else { continue };
                if !old.can_become(new) {
                    continue;
                }
                let likeness = old_text.likeness(new_text);
                if likeness >= MOSTLY_THE_SAME {
                    let Percent(score) = likeness;
                    options.push(Pairing { from, to, score });
                }
                if likeness >= PARTLY_THE_SAME && !old.is_rewritten && !new.is_rewritten {
                    doubtful.insert(from);
                }
            }
        }
        // Taking the wrong one of several for renamed would hide its deletion.
        let mut pairs = Vec::new();
        for (pairing, has_rival) in choose_best(options) {
            if !has_rival {
                doubtful.remove(&pairing.from);
                pairs.push(pairing);
            }
        }
        let doubtful = doubtful.into_iter().map(|from| self.leaving[from].place.clone()).collect();
        self.accept(&pairs);
        doubtful
    }

    /// A skill whose support file turns up in a new skill may live on in that.
    fn doubt_deletions(&mut self) {
        let new_skills = self.arriving.iter().filter(|new| !new.is_rewritten);
        let arrived: BTreeSet<_> = new_skills.flat_map(|new| &new.support).collect();
        for old in self.leaving.iter().filter(|old| !old.is_rewritten) {
            if old.support.iter().any(|file| arrived.contains(file)) {
                self.moves.unsure.insert(old.place.clone());
            }
        }
    }

    /// Notes `pairs` as moves, and takes their candidates out of the running.
    fn accept(&mut self, pairs: &[Pairing]) {
        for pairing in pairs {
            let from = self.leaving[pairing.from].place.clone();
            let to = self.arriving[pairing.to].place.clone();
            self.moves.pairs.push(Move { from, to });
        }
        remove_all(&mut self.leaving, &pairs.iter().map(|pairing| pairing.from).collect());
        remove_all(&mut self.arriving, &pairs.iter().map(|pairing| pairing.to).collect());
    }
}

/// A leaving and an arriving candidate, by their indices, that may be one skill.
#[derive(Clone, Copy)]
struct Pairing {
    from: usize,
    to: usize,
    score: usize,
}

/// The best pairings that use no candidate twice, each with whether an equally good one had to give way.
fn choose_best(mut options: Vec<Pairing>) -> Vec<(Pairing, bool)> {
    options.sort_by_key(|option| (Reverse(option.score), option.from, option.to));
    let mut chosen = Vec::new();
    let mut taken_from = BTreeSet::new();
    let mut taken_to = BTreeSet::new();
    for equals in options.chunk_by(|a, b| a.score == b.score) {
        let is_free = |option: &&Pairing| !taken_from.contains(&option.from) && !taken_to.contains(&option.to);
        let open: Vec<Pairing> = equals.iter().filter(is_free).copied().collect();
        let mut options_from = BTreeMap::<usize, usize>::new();
        let mut options_to = BTreeMap::<usize, usize>::new();
        for option in &open {
            *options_from.entry(option.from).or_default() += 1;
            *options_to.entry(option.to).or_default() += 1;
        }
        for option in open {
            if !taken_from.contains(&option.from) && !taken_to.contains(&option.to) {
                taken_from.insert(option.from);
                taken_to.insert(option.to);
                chosen.push((option, options_from[&option.from] > 1 || options_to[&option.to] > 1));
            }
        }
    }
    chosen
}

fn remove_all(candidates: &mut Vec<Candidate>, indices: &BTreeSet<usize>) {
    for (index, candidate) in std::mem::take(candidates).into_iter().enumerate() {
        if !indices.contains(&index) {
            candidates.push(candidate);
        }
    }
}
