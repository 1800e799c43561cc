package config_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/postern/postern/internal/config"
)

// An entry that is taken can be stored, read back by every replica as the same tenant, and sent again unchanged.
func FuzzEntry(f *testing.F) {
	f.Add("origin: HTTPS://Shop.example:443/\r\nexpose: [add]\r\npolicy:\r\n  - {name: big, when: input.n > 5, then: Ask}\r\n")
	f.Add("\ufeff" + `{"id":"shop","origins":["http://[::1]:80"],"publicDemo":{"origins":["http://[::1]"],"scope":["*"]},"limits":null}`)
	f.Add(`{"origin":"http://a","oidc":{"issuer":"https://id.example","audience":"shop"}}`)
	f.Add("origin: http://a\nkeys:\n  - {name: k, roles: [backend], sha256: 2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae}")
	f.Add("origins: &o [http://a]\npublicDemo: {origins: *o, scope: [add]}")
	f.Fuzz(func(t *testing.T, sent string) {
		taken, err := config.ParseEntry("shop", []byte(sent))
		if err != nil {
			return
		}
		if again, err := config.ParseEntry("shop", taken.Entry); err != nil || !bytes.Equal(again.Entry, taken.Entry) {
			t.Fatalf("%s cannot be sent again unchanged: %v", taken.Entry, err)
		}
		if slices.ContainsFunc(taken.Keys, func(key *config.Key) bool { return key.SHA256 == "" }) {
			return // the registry fills such a key in before it stores the entry
		}
		restored, err := config.Restore(taken.Entry)
		if err != nil {
			t.Fatalf("%s cannot be read back: %v", taken.Entry, err)
		}
		if restored.ID != "shop" || !slices.Equal(restored.Origins, taken.Origins) || !slices.Equal(restored.Expose, taken.Expose) || len(restored.Keys) != len(taken.Keys) {
			t.Fatalf("%s was taken as %+v, and is read back as %+v", taken.Entry, taken, restored)
		}
	})
}
