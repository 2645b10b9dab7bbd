//! From the text of `config.toml` and the environment to checked settings.

use std::collections::HashSet;
use std::path::Path;

use toml::{Table, Value};

use super::sections::Config;
use crate::sites::is_within_one_shard;
use crate::time::SECOND;

impl Config {
    /// Reads a file's text. An error names the line, and never quotes it, since it may hold a secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error: toml::de::Error| {
            let start = error.span().map_or(0, |span| span.start);
            let number = text[..start].matches('\n').count();
            let key = text.lines().nth(number).and_then(|line| line.split_once('=')).map(|(key, _)| key.trim());
            let key = key.map(|key| format!(" ({key})")).unwrap_or_default();
            format!("line {}{key}: {}", number + 1, error.message())
        })
    }

    /// Reads a file's text and applies the `KIBAR_SECTION__KEY` variables. Relative paths count from `folder`.
    pub fn load(text: &str, folder: &Path, variables: impl Iterator<Item = (String, String)>) -> Result<Self, String> {
        let mut config = Self::parse(text)?;
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| error.message().to_owned())?;
        for (name, value) in variables {
            let Some((section, key)) = name.strip_prefix("KIBAR_").and_then(|rest| rest.split_once("__")) else {
                continue;
            };
            let mut set = |value: Value| {
                let section = table.entry(section.to_lowercase()).or_insert_with(|| Table::new().into());
                section.as_table_mut().map(|section| section.insert(key.to_lowercase(), value));
                table.clone().try_into::<Self>()
            };
            // `1.0` is a string for `version` and `5` a number for `max_in_flight`: the setting's type decides.
            config = match (set(Value::String(value.clone())), value.parse()) {
                (Err(_), Ok(typed)) => set(typed),
                (as_string, _) => as_string,
            }
            .map_err(|error| format!("{name}: {}", error.message()))?;
        }
        let paths = [Some(&mut config.storage.path), config.export.dir.as_mut(), config.network.ca_file.as_mut()];
        for path in paths.into_iter().flatten().chain(&mut config.bot.signing_keys) {
            *path = folder.join(&*path);
        }
        config.check()?;
        Ok(config)
    }

    /// Checks the settings against each other.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let public = self.public.url.as_ref();
        let is_https_origin = public.is_some_and(|url| url.scheme() == "https" && url.path() == "/");
        if !self.bot.signing_keys.is_empty() && !is_https_origin {
            return Err("bot.signing_keys needs public.url, where sites fetch your keys: \
                        set it to an https URL without a path, like \"https://bot.example\"");
        }
        if self.websub.enabled && (public.is_none() || self.public.listen.is_none()) {
            return Err("websub.enabled needs public.listen and public.url, where hubs call back");
        }
        if self.webhook.url.is_some() && self.webhook.key().is_none() {
            return Err("webhook.url needs webhook.secret, which is `whsec_` and then base64; \
                        make one with `echo whsec_$(head -c 32 /dev/urandom | base64)`");
        }
        if self.policy.ipv4_only
            && [self.network.bind, self.network.interactive_bind].iter().flatten().any(|a| a.is_ipv6())
        {
            return Err("policy.ipv4_only is on, so network.bind and network.interactive_bind must be IPv4 addresses");
        }
        if self.policy.full_text && !self.policy.store_content {
            return Err("policy.full_text needs policy.store_content, without which no article's text is kept");
        }
        let mut tokens = HashSet::new();
        let named_tokens = self.api.tokens.values().map(|named| &named.token);
        if !named_tokens.chain(&self.api.token).all(|token| tokens.insert(token.as_str())) {
            return Err("api.token and each of api.tokens must differ, since a token has one name and one role");
        }
        if self.storage.lease.0 < SECOND {
            return Err("storage.lease must be at least 1s");
        }
        if self.is_clustered()
            && self.hosts.iter().any(|(pattern, table)| table.shared && !is_within_one_shard(pattern))
        {
            return Err("with storage.url, a `shared` table must name a site, like \"*.blogs.example\", \
                        and not a whole ending, like \"*.com\"");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::HOUR;

    fn load(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
        Config::load(text, Path::new("etc"), variables.iter().map(|(k, v)| (k.to_string(), v.to_string())))
    }

    #[test]
    fn the_shipped_file_holds_the_defaults() {
        assert_eq!(Config::parse(include_str!("../../../config.toml")).unwrap(), Config::default());
    }

    #[test]
    fn an_error_names_the_line_and_the_cause() {
        for (text, words) in [
            ("[policy]\n\nintervall = \"1m\"", "line 3 (intervall): unknown field `intervall`"),
            ("[policy]\ninterval = \"soon\"", "line 2 (interval): \"soon\" is not a duration"),
            ("[policy]\ninterval = \"0s\"", "above zero"),
            ("[bot]\nname = \"Bot 2\"", "line 2 (name): the bot's name"),
            ("[network]\nallow_private = [\"lan\"]", "line 2 (allow_private): \"lan\" is not an address"),
            ("[bot]\nsigning_keys = [\"a.key\"]", "needs public.url"),
            ("[storage]\nurl = \"postgres://me:p@ss@db/kibar\"", "write @ as %40"),
            ("[storage]\nurl = \"postgres://me:12/34@db/kibar\"", "/ as %2F"),
            ("[storage]\nurl = \"postgres://db\"\n[hosts.\"*.com\"]\nshared = true", "must name a site"),
        ] {
            let error = load(text, &[]).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn settings_lie_over_the_profile_and_variables_over_the_file() {
        let variables = [("KIBAR_BOT__VERSION", "2.0"), ("KIBAR_POLICY__ICONS", "true"), ("KIBAR_CONFIG", "x")];
        let config = load("[policy]\nprofile = \"aggregator\"\ninterval = \"1h\"", &variables).unwrap();
        assert_eq!((config.policy.feed_gap.0, config.policy.max_interval.0), (3 * SECOND, HOUR));
        assert_eq!((config.bot.user_agent().as_str(), config.policy.icons), ("Kibar/2.0", true));
        assert_eq!(config.storage.path, Path::new("etc/data"));
        assert!(load("", &[("KIBAR_POLICY__NOPE", "1")]).unwrap_err().starts_with("KIBAR_POLICY__NOPE: unknown"));
    }

    #[test]
    fn host_tables_share_an_actor_and_the_most_specific_wins() {
        let text = "[hosts.\"*.Blogs.test\"]\nshared = true\nfeed_gap = \"9s\"\npage_gap = \"9s\"\n\
                    [hosts.\"a.blogs.test\"]\nfeed_gap = \"5s\"";
        let config = load(text, &[]).unwrap();
        let url = "http://www.a.blogs.test/".parse().unwrap();
        assert_eq!([config.owner_of(&url), config.owner("myblogs.test")], ["*.blogs.test", "myblogs.test"]);
        let policy = config.policy_for(&url);
        assert_eq!((policy.feed_gap.0, policy.page_gap.0), (5 * SECOND, 9 * SECOND));
    }
}
