package config_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/config"
)

func TestFaultyConsumerStopsStartUp(t *testing.T) {
	hash := `bcrypt: "$2a$04$` + strings.Repeat("a", 53) + `"`
	for consumers, want := range map[string]string{
		`{name: mail, user: " zoë ", ` + hash + `}`:        "",
		`{name: "a.b", ` + hash + `}`:                      "consumers[0].name must be",
		`{name: postern, ` + hash + `}`:                    "consumers[0].name must be",
		`{name: a, ` + hash + `}, {name: a, ` + hash + `}`: "consumers[1].name repeats",
		`{name: a, user: "", ` + hash + `}`:                "consumers[0].user must be",
		`{name: a, user: , ` + hash + `}`:                  "consumers[0].user must be",
		`{name: a, bcrypt: secret}`:                        "consumers[0].bcrypt must be",
		`{name: a}`:                                        "consumers[0].bcrypt must be",
	} {
		settings, err := config.Parse([]byte(`tenants: [{id: acme, origin: "https://acme.example", consumers: [` + consumers + `]}]`))
		switch {
		case want == "" && (err != nil || settings.Consumers()[0].User != "zoë" || settings.Consumers()[0].Tenant != "acme"):
			t.Errorf("%s gave %v", consumers, err)
		case want != "" && (err == nil || !strings.Contains(err.Error(), want)):
			t.Errorf("%s gave %v, want %q", consumers, err, want)
		}
	}
}
