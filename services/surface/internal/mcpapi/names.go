package mcpapi

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"

	"github.com/postern/postern/internal/mcptools"
)

// Hosts allow 64 characters, and put the server's name in front.
const (
	maxName    = 40
	digestSize = 16 // characters, so 80 bits: row ids are in capability ids, and a page's users may choose them
)

var (
	usableName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,40}$`)
	madeName   = regexp.MustCompile(`-[a-z2-7]{16}$`)
	unusable   = regexp.MustCompile(`[^a-zA-Z0-9_]+`)
)

// toolName depends on the id alone, so a name means the same on every replica and whatever else the page lists.
// An id that can be a name is its own. Any other, and any that looks like one of these, is its start and a digest.
func toolName(id string) string {
	if isOwnName(id) {
		return id
	}
	start := unusable.ReplaceAllString(id, "_")
	sum := sha256.Sum256([]byte(id))
	return start[:min(len(start), maxName-1-digestSize)] + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:digestSize])
}

func isOwnName(id string) bool { return isCapabilityTool(id) && !madeName.MatchString(id) }

// isCapabilityTool reports whether a capability's tool could have this name.
func isCapabilityTool(name string) bool {
	return usableName.MatchString(name) && !mcptools.IsFixed(name) && name != mcptools.Pair
}
