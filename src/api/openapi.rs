//! The OpenAPI description, made from the operations' own types.

use kibar_core::model::records::Line;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::icons::GetIconImage;
use super::import::{Import, ImportQuery};
use super::operation::{Method, Operation, Visitor};
use super::operations::visit_all;
use super::opml::{DownloadOpml, OPML_TYPE};
use super::problem::{PROBLEM_TYPE, Problem};
use super::streams::{Backup, Changes, LINES_TYPE, TEXT_TYPE, WholeExport};

const BYTES_TYPE: &str = "application/octet-stream";

fn bytes() -> Value {
    json!({"type": "string", "format": "binary"})
}

struct Description {
    schemas: SchemaGenerator,
    paths: Map<String, Value>,
}

fn parameters(schema: &Value, path: &str) -> Value {
    let describe = |(name, field): (&String, &Value)| {
        let place = if path.contains(&format!("{{{name}}}")) { "path" } else { "query" };
        let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        json!({"name": name, "in": place, "required": is_required, "description": field["description"], "schema": field})
    };
    schema["properties"].as_object().into_iter().flatten().map(describe).collect()
}

impl Description {
    fn add_import(&mut self) {
        self.visit::<Import>();
        let query = ImportQuery::json_schema(&mut self.schemas).to_value();
        let operation = &mut self.paths[Import::PATH]["post"];
        operation["parameters"] = parameters(&query, Import::PATH);
        operation["requestBody"]["content"][BYTES_TYPE] = json!({"schema": bytes()});
    }

    fn add_lines<Parameters: JsonSchema>(&mut self, path: &str) {
        let line = self.schemas.subschema_for::<Line>().to_value();
        self.add::<Parameters>(Method::Get, path, LINES_TYPE, line);
        self.paths[path]["get"]["responses"]["200"]["content"][TEXT_TYPE] = json!({"schema": {"type": "string"}});
    }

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
            operation["parameters"] = parameters(&schema, path);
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

/// serde makes these fields from the variants of enums, so there is no place in the code for their descriptions.
fn describe_generated_fields(schemas: &mut Map<String, Value>) {
    for record in schemas["Line"]["oneOf"].as_array_mut().into_iter().flatten() {
        record["properties"]["type"]["description"] = "What kind of record this is.".into();
    }
    for (counts, verb) in [("sources", "are"), ("warnings", "have the warning")] {
        for (name, count) in schemas["Status"]["properties"][counts]["properties"].as_object_mut().into_iter().flatten()
        {
            count["description"] = format!("How many sources {verb} `{name}`.").into();
        }
    }
}

pub fn describe() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut description = Description { schemas: settings.into_generator(), paths: Map::new() };
    visit_all(&mut description);
    description.add::<DownloadOpml>(Method::Get, "/v1/opml", OPML_TYPE, json!({"type": "string"}));
    description.add_lines::<Changes>("/v1/changes");
    description.add_lines::<WholeExport>("/v1/export");
    description.add::<Backup>(Method::Get, "/v1/backup", BYTES_TYPE, bytes());
    description.add::<GetIconImage>(Method::Get, "/v1/icons/{id}/image", BYTES_TYPE, bytes());
    description.add_import();
    let mut schemas = description.schemas.take_definitions(true);
    describe_generated_fields(&mut schemas);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Kibar", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": description.paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}
