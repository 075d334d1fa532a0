package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zricethezav/gitleaks/v8/detect"

	"github.com/gitgrant/gitgrant/internal/scan/secrets"
	"github.com/gitgrant/gitgrant/tests/planted"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// plantedSeed differs from the unit test's, so these are keys that nobody has tuned to.
const (
	plantedSeed = 104729
	keysPerRule = 5
)

// tally counts the keys of one form.
type tally struct {
	form                 string
	planted, ours, stock int
	// The rules of the keys that gitgrant misses, by whether gitleaks finds them.
	stockOnly, neither []string
}

type tallies []*tally

func (all *tallies) add(form, rule string, ours, stock bool) {
	i := slices.IndexFunc(*all, func(t *tally) bool { return t.form == form })
	if i < 0 {
		i = len(*all)
		*all = append(*all, &tally{form: form})
	}
	t := (*all)[i]
	t.planted++
	if stock {
		t.stock++
	}
	switch {
	case ours:
		t.ours++
	case stock:
		t.stockOnly = append(t.stockOnly, rule)
	default:
		t.neither = append(t.neither, rule)
	}
}

// plantedKeys counts how many made-up keys each scanner finds in each form.
func (b *bench) plantedKeys() error {
	if !b.only.MatchString("secrets/planted") {
		return nil
	}
	stock, err := planted.Stock()
	if err != nil {
		return err
	}
	keys, err := planted.Keys(stock, plantedSeed, keysPerRule)
	if err != nil {
		return err
	}
	var all tallies
	for _, key := range keys {
		for _, file := range key.Files() {
			found, err := secrets.Find(b.ctx, file.Path, file.Content)
			if err != nil {
				return fmt.Errorf("scan %s as %s: %w", key.Rule, file.Form, err)
			}
			all.add(file.Form, key.Rule, len(found) > 0, file.FoundBy(stock))
		}
	}
	if err := b.plantNames(stock, keys, &all); err != nil {
		return err
	}
	fmt.Printf("\nKeys found, of %d for each of gitleaks' %d rules.\n\n", keysPerRule, len(stock.Config.Rules))
	fmt.Println("| Form | Planted | gitgrant | gitleaks | gitleaks alone |\n|---|--:|--:|--:|--:|")
	for _, t := range all {
		fmt.Printf("| %s | %d | %d | %d | %d |\n", t.form, t.planted, t.ours, t.stock, len(t.stockOnly))
	}
	fmt.Println()
	for _, t := range all {
		if len(t.stockOnly) > 0 {
			fmt.Printf("- Found by gitleaks alone, %s: %s\n", t.form, strings.Join(t.stockOnly, ", "))
		}
		if len(t.neither) > 0 {
			fmt.Printf("- Found by neither, %s: %s\n", t.form, strings.Join(t.neither, ", "))
		}
	}
	return nil
}

// plantNames pushes one key of each rule in each kind of name, since only a push shows the gateway a name.
func (b *bench) plantNames(stock *detect.Detector, keys []planted.Key, all *tallies) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(k planted.Key) bool { return len(k.Names()) == 0 })
	keys = slices.CompactFunc(keys, func(a, b planted.Key) bool { return a.Rule == b.Rule })
	const repo, content = "acme/pay-api", "done\n"
	return b.withStack(stack.Options{Prepare: refuseOnlySecrets}, func(s *stack.Stack) error {
		dir := s.Path("names.git")
		if err := b.git(s.Base, s.Dir, "clone", "--quiet", "--bare", s.RepoDir(repo), dir); err != nil {
			return err
		}
		for _, key := range keys {
			for _, name := range key.Names() {
				history := "commit refs/heads/names\n" + committer + "data 0\nfrom refs/heads/main^0\n" +
					fmt.Sprintf("M 644 inline %s\ndata %d\n%s\n", name.Path, len(content), content)
				if err := b.fastImport(s, dir, strings.NewReader(history)); err != nil {
					return err
				}
				ref := "refs/heads/" + name.Branch
				refusal, err := b.push(s, dir, repo, "names:"+ref)
				if err != nil {
					return err
				}
				if refusal == "" {
					// A key that stayed on the upstream would be no new leak in the next push.
					if err := b.git(s.Base, s.RepoDir(repo), "update-ref", "-d", ref); err != nil {
						return err
					}
				} else if !isForSecret(refusal) {
					return fmt.Errorf("push %s as %s: %s", key.Rule, name.Form, refusal)
				}
				file := planted.File{Path: name.Path, Content: []byte(content)}
				all.add(name.Form, key.Rule, refusal != "", file.FoundBy(stock))
			}
		}
		return nil
	})
}
