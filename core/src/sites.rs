//! Which hosts a cluster keeps together on one node.

/// Under a country's ending these labels belong to no one site, as in `co.uk`. The public suffix list is not used
/// here, because nodes with two versions of it would disagree.
const COMMON_LABELS: [&str; 14] =
    ["ac", "co", "com", "edu", "gen", "go", "gob", "gov", "ne", "net", "or", "org", "gv", "web"];

/// The last two labels of a name, or three under an ending like `co.uk`.
pub fn site_of(name: &str) -> &str {
    let mut labels = name.rsplit('.');
    let is_country = labels.next().is_some_and(|ending| ending.len() == 2);
    let is_common = labels.next().is_some_and(|label| COMMON_LABELS.contains(&label));
    let site_labels = if is_country && is_common { 3 } else { 2 };
    name.rmatch_indices('.').nth(site_labels - 1).map_or(name, |(dot, _)| &name[dot + 1..])
}

/// Whether all hosts that fit a pattern have one shard. Those of `*.com` do not.
pub fn is_within_one_shard(pattern: &str) -> bool {
    pattern.strip_prefix("*.").is_none_or(|site| site_of(&format!("any.{site}")) == site_of(site))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_is_wider_than_a_site_has_no_one_shard() {
        let patterns = ["*.com", "*.co.uk", "*.bbc.co.uk", "*.a.blogs.test", "co.uk"];
        assert_eq!(patterns.map(is_within_one_shard), [false, false, true, true, true]);
    }
}
