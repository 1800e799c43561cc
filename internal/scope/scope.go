// Package scope is the algebra of capability scopes.
package scope

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/wire"
)

// All is the entry that covers everything. Only it covers itself.
const All = "*"

// Limits of the gateway's scopes. The delegation routes have lower ones.
const (
	MaxEntries = 256
	MaxLength  = 256
)

// Scope is a list of entries without repeats. An empty one covers nothing.
type Scope []string

// Parse trims the entries and drops repeats. Its error completes the sentence "The scope …".
func Parse(entries []string, maxEntries, maxLength int) (Scope, error) {
	if len(entries) > maxEntries {
		return nil, fmt.Errorf("has %d entries, and at most %d are allowed", len(entries), maxEntries)
	}
	scope := make(Scope, 0, len(entries))
	for i, entry := range entries {
		entry = strings.TrimSpace(entry)
		if err := wire.CheckID(entry, maxLength); err != nil {
			return nil, fmt.Errorf("has a bad entry: number %d %w", i+1, err)
		}
		scope = scope.with(entry)
	}
	return scope, nil
}

func (s Scope) with(entry string) Scope {
	if slices.Contains(s, entry) {
		return s
	}
	return append(s, entry)
}

// Covers reports whether some entry covers id.
func (s Scope) Covers(id string) bool {
	return slices.ContainsFunc(s, func(entry string) bool { return covers(entry, id) })
}

func covers(entry, id string) bool {
	rest, ok := strings.CutPrefix(id, entry)
	return entry == All || ok && (rest == "" || endsInSeparator(entry) || isSeparator(rest[0]))
}

func isSeparator(c byte) bool { return c == '@' || c == ':' }

func endsInSeparator(id string) bool { return id != "" && isSeparator(id[len(id)-1]) }

// Outside returns the first entry that other does not cover, or "" if s is within other.
func (s Scope) Outside(other Scope) string {
	for _, entry := range s {
		if !other.Covers(entry) {
			return entry
		}
	}
	return ""
}

// Intersect returns the scope that covers what both cover.
func (s Scope) Intersect(other Scope) Scope {
	if s.Outside(other) == "" {
		return s
	}
	// Two entries that cover one id are both prefixes of it, so one of them covers the other.
	both := Scope{}
	for _, entry := range s {
		if other.Covers(entry) {
			both = both.with(entry)
		}
	}
	for _, entry := range other {
		if s.Covers(entry) && !both.Covers(entry) {
			both = append(both, entry)
		}
	}
	return both
}

// Allows reports whether an invoke may pass. A folded action passes if the row that record names is covered.
func (s Scope) Allows(capability, record string) bool {
	if s.Covers(capability) {
		return true
	}
	return record != "" && slices.ContainsFunc(rowPrefixes(capability), func(prefix string) bool { return s.Covers(prefix + record) })
}

// AllowsSomeRow reports whether Allows holds for the folded capability with some record.
func (s Scope) AllowsSomeRow(capability string) bool {
	if s.Covers(capability) {
		return true
	}
	for _, prefix := range rowPrefixes(capability) {
		if slices.ContainsFunc(s, func(entry string) bool { return strings.HasPrefix(entry, prefix) }) {
			return true
		}
	}
	return false
}

// RowPrefix is what precedes a record's id in the concrete id of a folded action: "delete@", or "approve@order:".
func RowPrefix(folded string) string {
	if strings.Contains(folded, "@") && !strings.HasSuffix(folded, "@") {
		return strings.TrimSuffix(folded, ":") + ":"
	}
	return strings.TrimSuffix(folded, "@") + "@"
}

func rowPrefixes(capability string) []string {
	if endsInSeparator(capability) {
		return []string{capability}
	}
	return []string{capability + "@", capability + ":"}
}
