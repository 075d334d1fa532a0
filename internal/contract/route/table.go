package route

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/local"
)

// Owners are the governed owners of one forge.
type Owners struct {
	// Names are compared in lower case, and may hold the wildcards of path.Match.
	Names []string `json:"names,omitempty"`
	// Complete is false until the gateway has listed the App's installations. Till then every owner counts as governed.
	Complete bool `json:"complete,omitempty"`
}

func (o Owners) has(owner string) bool {
	return slices.ContainsFunc(o.Names, func(name string) bool {
		matches, err := path.Match(strings.ToLower(name), owner)
		return matches || err != nil
	})
}

// Table holds the governed owners by their forge's origin.
type Table map[string]Owners

// Origins returns the forges in order.
func (t Table) Origins() []string { return slices.Sorted(maps.Keys(t)) }

// Memory is all that a home's enrolments have been told, by the name of their folder. It is a file of its own,
// so that it outlasts an enrolment, and so that the helper can read it while service and gateway are down.
type Memory map[string]Learned

// Learned is what one enrolment has been told.
type Learned struct {
	Machine string `json:"machine"`
	Table   Table  `json:"hosts"`
}

// Learn adds the gateway's latest word. An owner is forgotten only when a person has enrolled the account anew.
func (m Memory) Learn(folder, machine string, latest Table) {
	learned := m[folder]
	complete := len(latest) > 0
	for _, owners := range latest {
		complete = complete && owners.Complete
	}
	if learned.Table == nil || learned.Machine != machine && complete {
		learned = Learned{Machine: machine, Table: Table{}}
	}
	learned.Table.add(latest)
	m[folder] = learned
}

func (t Table) add(more Table) {
	for origin, owners := range more {
		names := slices.Concat(t[origin].Names, owners.Names)
		slices.Sort(names)
		t[origin] = Owners{Names: slices.Compact(names), Complete: owners.Complete || t[origin].Complete}
	}
}

// Table returns what holds for every account of the home.
func (m Memory) Table() Table {
	table := Table{}
	for _, learned := range m {
		table.add(learned.Table)
	}
	return table
}

// LoadMemory reads a home's memory.
func LoadMemory(home local.Home) (Memory, error) {
	text, err := os.ReadFile(home.OwnersFile())
	if err != nil {
		return nil, err
	}
	var memory Memory
	if err := json.Unmarshal(text, &memory); err != nil || memory == nil {
		return nil, fmt.Errorf("%s is damaged", home.OwnersFile())
	}
	return memory, nil
}

// Load reads a home's table. Where no owners are stored yet, it takes the forges from the host file.
func Load(home local.Home) (Table, error) {
	memory, err := LoadMemory(home)
	if !errors.Is(err, fs.ErrNotExist) {
		return memory.Table(), err
	}
	text, err := os.ReadFile(home.HostFile())
	table := Table{}
	for line := range strings.Lines(string(text)) {
		if base, ok := strings.CutPrefix(line, `[url "gitgrant::https://`); ok {
			host, _, _ := strings.Cut(base, "/")
			table["https://"+host] = Owners{}
		}
	}
	return table, err
}
