package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object that can be edited, while the members left alone keep their order and spelling.
type Object []Member

// Member is one key and its value.
type Member struct {
	Name  string
	Value Raw
}

// splitter is kept between calls, since a decoder is larger than most envelopes.
type splitter struct {
	decoder jsontext.Decoder
	from    bytes.Buffer
}

var (
	splitters = sync.Pool{New: func() any { return &splitter{} }}
	splitting = json.JoinOptions(lenient, jsontext.AllowDuplicateNames(true))
)

func (s *splitter) release() {
	s.from = bytes.Buffer{}
	s.decoder.Reset(&s.from)
	splitters.Put(s)
}

// Members splits a JSON object. The values point into raw. It does not look for repeated keys.
func Members(raw Raw) (Object, bool) {
	if raw.Kind() != '{' {
		return nil, false
	}
	s := splitters.Get().(*splitter)
	defer s.release()
	s.from = *bytes.NewBuffer(raw)
	decoder := &s.decoder
	decoder.Reset(&s.from, splitting)
	if _, err := decoder.ReadToken(); err != nil {
		return nil, false
	}
	object := make(Object, 0, 6)
	for {
		key, err := decoder.ReadToken()
		if err != nil {
			return object, false
		}
		if key.Kind() == '}' {
			_, err = decoder.ReadToken()
			return object, errors.Is(err, io.EOF)
		}
		name := key.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return object, false
		}
		end := int(decoder.InputOffset())
		object = append(object, Member{name, raw[end-len(value) : end : end]})
	}
}

// Compact returns a copy of raw without white space, or false if raw is not valid or repeats a key.
func Compact(raw Raw) (Raw, bool) {
	raw = raw.Clone()
	err := raw.Compact(jsontext.AllowDuplicateNames(false))
	return raw, err == nil
}

// Objects splits a JSON list of objects. An item that is none has no members.
func Objects(raw Raw) []Object {
	list, _ := List(raw)
	each := make([]Object, len(list))
	for i, item := range list {
		each[i], _ = Members(item)
	}
	return each
}

// Sorted returns a copy of raw without white space, and with the members of each object in order.
func Sorted(raw Raw) Raw {
	raw = raw.Clone()
	_ = raw.Format(jsontext.ReorderRawObjects(true), lenient) // what is not valid stays as it is
	return raw
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) Raw {
	for _, member := range o {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// Text returns a member's text, or "" if it is no string.
func (o Object) Text(name string) string {
	text, _ := String(o.Get(name))
	return text
}

// With sets a member, or removes it if value is nil. It may change o.
func (o Object) With(name string, value Raw) Object {
	i := slices.IndexFunc(o, func(member Member) bool { return member.Name == name })
	switch {
	case i >= 0 && value == nil:
		return slices.Delete(o, i, i+1)
	case i >= 0:
		o[i].Value = value
	case value != nil:
		return append(o, Member{name, value})
	}
	return o
}

// Raw writes the object. Members without a value are left out.
func (o Object) Raw() Raw {
	size := 2
	for _, member := range o {
		size += len(member.Name) + len(member.Value) + 4
	}
	data := append(make(Raw, 0, size), '{')
	for _, member := range o {
		if len(member.Value) == 0 {
			continue
		}
		if len(data) > 1 {
			data = append(data, ',')
		}
		data = append(append(AppendString(data, member.Name), ':'), member.Value...)
	}
	return append(data, '}')
}

// Quote returns text as a JSON string.
func Quote[Text ~string | ~[]byte](text Text) Raw {
	return AppendString(make([]byte, 0, len(text)+2), text)
}

// ValidText returns a copy of raw in which half a surrogate pair is U+FFFD, for readers that would refuse it.
func ValidText(raw Raw) Raw {
	raw = raw.Clone()
	_ = raw.Format(lenient)
	return raw
}
