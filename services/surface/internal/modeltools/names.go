package modeltools

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxName leaves a host room to put the server's name in front, within the 64 characters that models take.
const maxName = 40

var (
	usableName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,39}$`)
	unusable   = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)
)

// isOwnName reports whether an id can be its tool's name. Those that start with postern_ are kept for our tools.
func isOwnName(id string) bool {
	return usableName.MatchString(id) && !strings.HasPrefix(id, "postern_")
}

// readable is the nearest that a name can come to an id: "approve@order" is approve_order, and "löschen" loschen.
func readable(id string) string {
	bare := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(id))
	name := strings.Trim(unusable.ReplaceAllString(bare, "_"), "_-")
	if !isOwnName(name[:min(len(name), maxName)]) {
		name = strings.TrimSuffix("action_"+name, "_")
	}
	return name
}

// nameAll names the tools. One whose readable name is too long, says too little of its id or fits another too gets a digest of its id,
// so that a name never passes from one capability to another while both are there.
func nameAll(tools []*tool) {
	wanted := map[string]int{}
	for _, t := range tools {
		if t.name = t.id; !isOwnName(t.id) {
			t.name = readable(t.id)
		}
		wanted[t.name]++
	}
	for _, t := range tools {
		lossy := slices.ContainsFunc([]rune(norm.NFD.String(t.id)), func(r rune) bool { return r > unicode.MaxASCII && !unicode.Is(unicode.Mn, r) })
		if len(t.name) > maxName || t.name != t.id && (wanted[t.name] > 1 || lossy) {
			sum := sha256.Sum256([]byte(t.id))
			t.name = t.name[:min(len(t.name), maxName-9)] + "_" + hex.EncodeToString(sum[:4])
		}
	}
}

// foldedID splits the id under which a page that is not asked to fold lists an action with only one row.
// "delete@t1" is "delete" on t1, and "approve@order:7" is "approve@order" on 7.
func foldedID(id string, rows []string) (folded, prefix string) {
	for _, row := range rows {
		if prefix, ok := strings.CutSuffix(id, row); ok && strings.Contains(prefix, "@") && strings.ContainsAny(prefix[len(prefix)-1:], "@:") {
			return prefix[:len(prefix)-1], prefix
		}
	}
	return id, ""
}
