package secrets

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	ahocorasick "github.com/BobuSumisu/aho-corasick"
	"github.com/zricethezav/gitleaks/v8/config"
	"github.com/zricethezav/gitleaks/v8/detect"
)

// rule is one of gitleaks' default rules in a detector of its own, so
// that it can run on the few lines around its keywords.
type rule struct {
	id        string
	detector  *detect.Detector
	path      *regexp.Regexp // where set, the only files that the rule is for
	pathOnly  bool
	multiline bool
	// quick, where set, matches wherever the rule does, at a fraction of the cost.
	quick *regexp.Regexp
}

type ruleSet struct {
	rules     []*rule
	keywords  *ahocorasick.Trie
	byKeyword [][]*rule // by a keyword's place in the trie
}

const genericRule = "generic-api-key"

// leadIn starts gitleaks' rules on assignments. It changes no verdict, and takes most of their time.
const leadIn = `[\w.-]{0,50}?`

var (
	spansLines = regexp.MustCompile(`\\s\\S|\(\?s|\[\\r\\n\]|\(\?:\.\|\\s\)`)
	// Checksums in lock files look like keys. gitleaks skips those files by name; here the value must show it.
	checksums = regexp.MustCompile(`\bh1:[A-Za-z0-9+/]{43}=|\bsha(?:1|256|384|512)[-:=][A-Za-z0-9+/]{27,}`)
)

var loadRules = sync.OnceValues(func() (*ruleSet, error) {
	stock, err := detect.NewDetectorDefaultConfig()
	if err != nil {
		return nil, err
	}
	set, byKeyword := new(ruleSet), map[string][]*rule{}
	for _, id := range slices.Sorted(maps.Keys(stock.Config.Rules)) {
		r := newRule(stock.Config.Rules[id], stock.Config.Allowlists)
		set.rules = append(set.rules, r)
		for _, keyword := range stock.Config.Rules[id].Keywords {
			byKeyword[strings.ToLower(keyword)] = append(byKeyword[strings.ToLower(keyword)], r)
		}
	}
	keywords := slices.Sorted(maps.Keys(byKeyword))
	for _, keyword := range keywords {
		set.byKeyword = append(set.byKeyword, byKeyword[keyword])
	}
	set.keywords = ahocorasick.NewTrieBuilder().AddStrings(keywords).Build()
	return set, nil
})

func newRule(stock config.Rule, global []*config.Allowlist) *rule {
	r := &rule{id: stock.RuleID, path: stock.Path, pathOnly: stock.Regex == nil}
	if r.pathOnly {
		return r
	}
	expr := stock.Regex.String()
	if r.multiline = spansLines.MatchString(expr); strings.Contains(expr, leadIn) {
		r.quick = regexp.MustCompile(strings.ReplaceAll(expr, leadIn, ""))
	}
	stock.Path, stock.Keywords, stock.Allowlists = nil, nil, byValue(slices.Concat(stock.Allowlists, global))
	if r.id == genericRule {
		stock.Allowlists = append(stock.Allowlists, &config.Allowlist{RegexTarget: "match", Regexes: []*regexp.Regexp{checksums}})
	}
	r.detector = detect.NewDetectorContext(context.Background(), config.Config{Rules: map[string]config.Rule{r.id: stock}})
	r.detector.IgnoreGitleaksAllow = true
	return r
}

// byValue keeps the exceptions that judge the match itself. Those that go by
// the file's name or the rest of the line would let a push exempt its own secret.
func byValue(lists []*config.Allowlist) []*config.Allowlist {
	var kept []*config.Allowlist
	for _, list := range lists {
		needsPath := list.MatchCondition == config.AllowlistMatchAnd && len(list.Paths) > 0
		value := &config.Allowlist{MatchCondition: list.MatchCondition, RegexTarget: list.RegexTarget, Regexes: list.Regexes, StopWords: list.StopWords}
		if !needsPath && list.RegexTarget != "line" && value.Validate() == nil {
			kept = append(kept, value)
		}
	}
	return kept
}

// Load prepares the rules ahead of the first scan.
func Load() error {
	_, err := loadRules()
	return err
}
