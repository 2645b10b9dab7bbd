//! The OpenAPI description, made from the operations' own types.

use kibar_core::model::records::Line;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::operations::{Method, Operation, Visitor, visit_all};
use super::problem::{PROBLEM_TYPE, Problem};
use super::streams::{Backup, Changes, LINES_TYPE, WholeExport};

struct Description {
    schemas: SchemaGenerator,
    paths: Map<String, Value>,
}

impl Description {
    fn add<Parameters: JsonSchema>(&mut self, method: Method, path: &str, content_type: &str, reply: Value) {
        let schema = Parameters::json_schema(&mut self.schemas).to_value();
        let problem = json!({PROBLEM_TYPE: {"schema": self.schemas.subschema_for::<Problem>()}});
        let mut operation = json!({
            "operationId": Parameters::schema_name(),
            "summary": schema["description"],
            "responses": {
                "200": {"description": "Done", "content": {content_type: {"schema": reply}}},
                "default": {"description": "An error", "content": problem},
            },
        });
        if method == Method::Post {
            operation["requestBody"] = json!({"required": true, "content": {"application/json": {"schema": schema}}});
        } else {
            let is_required =
                |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
            let fields = schema["properties"].as_object().into_iter().flatten();
            operation["parameters"] =
                fields.map(|(name, schema)| json!({"name": name, "in": "query", "required": is_required(name), "schema": schema})).collect();
        }
        self.paths.insert(path.into(), json!({if method == Method::Post { "post" } else { "get" }: operation}));
    }
}

impl Visitor for Description {
    fn visit<O: Operation>(&mut self) {
        let reply = self.schemas.subschema_for::<O::Reply>().to_value();
        self.add::<O>(O::METHOD, O::PATH, "application/json", reply);
    }
}

pub fn describe() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut description = Description { schemas: settings.into_generator(), paths: Map::new() };
    visit_all(&mut description);
    let line = description.schemas.subschema_for::<Line>().to_value();
    description.add::<Changes>(Method::Get, "/v1/changes", LINES_TYPE, line.clone());
    description.add::<WholeExport>(Method::Get, "/v1/export", LINES_TYPE, line);
    description.add::<Backup>(Method::Get, "/v1/backup", "application/octet-stream", json!({}));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Kibar", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": description.paths,
        "components": {
            "schemas": description.schemas.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}
