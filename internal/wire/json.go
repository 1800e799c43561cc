// Package wire reads JSON the way the contract asks: keys in their exact case and never repeated,
// nesting bounded, and numbers spelled as they came.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how many objects and lists may be nested in any JSON that we take.
const MaxDepth = 64

// Raw is a JSON value as it was sent.
type Raw = jsontext.Value

// Errors of Decode. Their texts complete the sentence "The body …".
var (
	ErrTooDeep   = fmt.Errorf("is nested more than %d levels deep", MaxDepth)
	ErrNotObject = errors.New("is not a JSON object")
)

// JavaScript writes a string that was cut inside an emoji as half a surrogate pair, and such text must pass.
var lenient = jsontext.AllowInvalidUTF8(true)

// Decode reads one JSON object into the struct or map at into, ignoring unknown keys.
// Its error completes the sentence "The body …" and quotes no value.
func Decode(data []byte, into any) error {
	if Raw(data).Kind() != '{' {
		return ErrNotObject
	}
	if TooDeep(data, MaxDepth) {
		return ErrTooDeep
	}
	err := json.Unmarshal(data, into, lenient)
	if err == nil && !utf8.Valid(data) {
		return errors.New("is not UTF-8")
	}
	return explain(err)
}

func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("repeats the key %.80q", syntax.JSONPointer.LastToken())
		}
		return fmt.Errorf("is not valid JSON (at byte %d)", syntax.ByteOffset)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("has a value of the wrong type at %.80q", semantic.JSONPointer)
	}
	return err
}

// TooDeep reports whether data nests more than limit levels. It stops at the first level too many.
func TooDeep(data []byte, limit int) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= limit {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenient, jsontext.AllowDuplicateNames(true))
	for decoder.StackDepth() <= limit {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Encode writes compact JSON, with nil lists as [] and Raw values as they are spelled.
// It is for our own types and for Raw values that Decode accepted, which cannot fail.
func Encode(value any) Raw {
	data, err := json.Marshal(value, lenient, jsontext.PreserveRawStrings(true))
	if err != nil {
		panic(fmt.Sprintf("wire: encode %T: %v", value, explain(err)))
	}
	return data
}

// AppendString appends text as a JSON string.
func AppendString[Text ~string | ~[]byte](data []byte, text Text) []byte {
	data, _ = jsontext.AppendQuote(data, text) // bad UTF-8 is reported, but also replaced
	return data
}

// Absent reports whether a field was left out or is null.
func Absent(raw Raw) bool { return len(raw) == 0 || raw.Kind() == 'n' }

// String returns raw's text if it is a JSON string.
func String(raw Raw) (string, bool) {
	if raw.Kind() != '"' {
		return "", false
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // half a surrogate pair becomes U+FFFD
	return string(text), true
}

// List returns raw's elements if it is a JSON list.
func List(raw Raw) ([]Raw, bool) {
	var items []Raw
	ok := raw.Kind() == '[' && json.Unmarshal(raw, &items, lenient) == nil
	return items, ok
}

// Strings returns raw's elements if it is a JSON list of strings.
func Strings(raw Raw) ([]string, bool) {
	items, ok := List(raw)
	texts := make([]string, len(items))
	for i, item := range items {
		if texts[i], ok = String(item); !ok {
			return nil, false
		}
	}
	return texts, ok
}

// Integer returns raw's value if it is a whole number, however it is spelled (5, 5.0, 5e0).
// One beyond ±2^53 comes back as that bound.
func Integer(raw Raw) (int64, bool) {
	if raw.Kind() != '0' {
		return 0, false
	}
	number, err := strconv.ParseFloat(string(bytes.TrimSpace(raw)), 64)
	if err != nil || number != math.Trunc(number) {
		return 0, false
	}
	return int64(max(min(number, 1<<53), -1<<53)), true
}

// CheckID returns an error unless id is usable as an id: not blank, at most limit characters,
// and free of control characters. The error completes a sentence that starts with the field's name.
func CheckID(id string, limit int) error {
	switch {
	case strings.TrimSpace(id) == "":
		return errors.New("must be a string that is not blank")
	case len(id) > limit && utf8.RuneCountInString(id) > limit:
		return fmt.Errorf("must have at most %d characters", limit)
	case !utf8.ValidString(id):
		return errors.New("must be UTF-8")
	case strings.ContainsFunc(id, unicode.IsControl):
		return errors.New("must not contain control characters")
	}
	return nil
}
