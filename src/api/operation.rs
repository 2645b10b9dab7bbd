//! What an operation is, and the macro that defines one.

use kibar_actors::{Engine, Result};
use kibar_core::config::Role;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A GET takes its parameters in the query, or its `{id}` in the path, and a POST as JSON.
#[derive(PartialEq)]
pub enum Method {
    Get,
    Post,
}

pub trait Operation: Serialize + DeserializeOwned + JsonSchema + 'static {
    const METHOD: Method;
    const PATH: &str;
    /// The least role that may ask for it. Without a ref, what `subscribe` may do takes `admin`.
    const ROLE: Role;
    type Reply: Serialize + DeserializeOwned + JsonSchema;

    async fn run(self, engine: &Engine) -> Result<Self::Reply>;
}

/// Something that is done for every operation, like adding its route.
pub trait Visitor {
    fn visit<O: Operation>(&mut self);
}

macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $role:ident $method:ident $path:literal $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }
        -> $reply:ty = |$engine:ident| $work:expr;
    )+) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Args, Serialize, Deserialize, JsonSchema)]
            #[serde(deny_unknown_fields)]
            #[group(skip)]
            pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

            impl Operation for $name {
                const METHOD: Method = Method::$method;
                const PATH: &str = $path;
                const ROLE: Role = Role::$role;
                type Reply = $reply;

                async fn run(self, $engine: &Engine) -> Result<$reply> {
                    let Self { $($field,)* } = self;
                    $work
                }
            }
        )+

        pub fn visit_all(visitor: &mut impl Visitor) {
            $(visitor.visit::<$name>();)+
        }
    };
}

pub(super) use operations;
