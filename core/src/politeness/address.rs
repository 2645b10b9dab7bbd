//! Which addresses the node may connect to.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

/// From IANA's special-purpose registries, with multicast. Of IPv6, only 2000::/3 is public to begin with.
static SPECIAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|range| range.parse().expect("a valid range"))
        .collect()
});

/// Whether `address` is public, or lies in one of the operator's `exempt` ranges.
pub fn is_allowed(address: IpAddr, exempt: &[IpNet]) -> bool {
    let address = match address.to_canonical() {
        // NAT64 leads to the IPv4 address in the last four bytes.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            IpAddr::V4(Ipv4Addr::from_bits(v6.to_bits() as u32))
        }
        address => address,
    };
    let within = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
    within(exempt) || !within(&SPECIAL)
}

#[cfg(test)]
mod tests {
    use url::{Host, Url};

    use super::*;

    fn allowed(host: &str, exempt: &[IpNet]) -> bool {
        match Url::parse(&format!("http://{host}/")).unwrap().host().unwrap() {
            Host::Ipv4(address) => is_allowed(address.into(), exempt),
            Host::Ipv6(address) => is_allowed(address.into(), exempt),
            Host::Domain(name) => panic!("{name} was not read as an address"),
        }
    }

    #[test]
    fn non_public_addresses_are_refused_in_every_spelling() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. １２７.０.０.１ %31%32%37.0.0.1 0 \
                     10.1.2.3 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 [::] [::1] \
                     [::ffff:127.0.0.1] [::ffff:a00:1] [::10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:a00:1::] \
                     [2001::1] [fc00::1] [fe80::1] [ff02::1]";
        for host in hosts.split_whitespace() {
            assert!(!allowed(host, &[]), "{host}");
        }
    }

    #[test]
    fn public_and_exempt_addresses_are_allowed() {
        for host in ["1.2.3.4", "172.32.0.1", "[2a00::1]", "[::ffff:1.2.3.4]", "[64:ff9b::1.2.3.4]"] {
            assert!(allowed(host, &[]), "{host}");
        }
        let exempt = ["10.0.0.0/24".parse().unwrap()];
        assert!(allowed("10.0.0.9", &exempt) && allowed("[::ffff:10.0.0.9]", &exempt) && !allowed("10.0.1.9", &exempt));
    }
}
