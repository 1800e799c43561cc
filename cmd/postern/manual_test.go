package main

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/postern/postern/internal/config"
)

func TestTheManualNamesEverySettingAndKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, flag := range kong.Must(&serveCommand{}).Model.Flags {
		if flag.Name != "help" {
			want := "POSTERN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			if names = append(names, want); len(flag.Envs) == 0 || flag.Envs[0] != want {
				t.Errorf("--%s has the variables %v, want %s", flag.Name, flag.Envs, want)
			}
		}
	}
	for _, name := range append(names, keysIn(reflect.TypeFor[config.Settings]())...) {
		if !strings.Contains(string(manual), "`"+name+"`") && !strings.Contains(string(manual), "`"+name+"[]`") {
			t.Errorf("docs/configuration.md does not name %s", name)
		}
	}
}

func keysIn(kind reflect.Type) (keys []string) {
	switch kind.Kind() {
	case reflect.Pointer, reflect.Slice:
		return keysIn(kind.Elem())
	case reflect.Struct:
		for field := range kind.Fields() {
			if key := field.Tag.Get("json"); key != "" && key != "-" {
				keys = append(append(keys, key), keysIn(field.Type)...)
			}
		}
	}
	return keys
}
