// Package jsonschema holds the JSON Schemas of the envelopes. They are generated from proto/; this file is not.
package jsonschema

import "embed"

// Files are the schemas, each complete in itself.
//
//go:embed *.json
var Files embed.FS
