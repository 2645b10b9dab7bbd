//! A statement with its parameters. Their types are stated, so that nothing has to be prepared under a name.

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

pub trait Parameter: ToSql + Sync + 'static {
    const TYPE: Type;
}

macro_rules! parameters {
    ($($rust:ty => $sql:ident),+) => {
        $(impl Parameter for $rust { const TYPE: Type = Type::$sql; })+
    };
}

parameters! {
    i32 => INT4, i16 => INT2, i64 => INT8, f64 => FLOAT8, String => TEXT, &'static str => TEXT, Vec<u8> => BYTEA,
    Vec<bool> => BOOL_ARRAY, Vec<i16> => INT2_ARRAY, Vec<Option<i16>> => INT2_ARRAY, Vec<i64> => INT8_ARRAY,
    Vec<Option<i64>> => INT8_ARRAY, Vec<String> => TEXT_ARRAY, Vec<Vec<u8>> => BYTEA_ARRAY,
    Vec<Option<Vec<u8>>> => BYTEA_ARRAY
}

pub struct Query {
    sql: String,
    parameters: Vec<(Box<dyn ToSql + Sync + Send>, Type)>,
    is_script: bool,
}

impl Query {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), parameters: Vec::new(), is_script: false }
    }

    /// Any number of statements, without parameters. Their rows are dropped.
    pub fn script(sql: impl Into<String>) -> Self {
        Self { is_script: true, ..Self::new(sql) }
    }

    pub fn with<P: Parameter + Send>(mut self, parameter: P) -> Self {
        self.parameters.push((Box::new(parameter), P::TYPE));
        self
    }

    pub async fn send(&self, client: &Client) -> Result<Vec<Row>, tokio_postgres::Error> {
        if self.is_script {
            return client.batch_execute(&self.sql).await.map(|()| Vec::new());
        }
        let parameters = self.parameters.iter().map(|(value, kind)| (&**value as &(dyn ToSql + Sync), kind.clone()));
        client.query_typed(&self.sql, &Vec::from_iter(parameters)).await
    }
}
