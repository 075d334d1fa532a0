package main

import (
	"testing"

	"github.com/gitgrant/gitgrant/tests/reference"
)

func TestCommandReference(t *testing.T) {
	reference.CheckCommands(t, rootCommand(), "../../docs/commands/gitgrantctl.md")
}
