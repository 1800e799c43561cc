// Package e2e_test drives the built binary from outside, as its users do.
package e2e_test

import (
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
