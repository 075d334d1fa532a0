// Package planted makes up keys of every kind that gitleaks knows, each from
// its rule's own expression, and plants them in files as tools save them.
package planted

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/zricethezav/gitleaks/v8/config"
	"github.com/zricethezav/gitleaks/v8/detect"
)

// Key is a made-up secret that its rule finds in plain text.
type Key struct {
	Rule string
	// Text is a token or, where the rule goes by what stands around the value, all that the rule matches.
	// It is empty where the Path alone is the finding.
	Text string
	// Token marks a Text that is a secret wherever it stands.
	Token bool
	// Keyword is set where the rule wants a word in the file that is no part of its expression.
	Keyword string
	// Path is set where the rule holds for some files only.
	Path string
}

// specialPaths has a path for each rule that holds for some files only.
var specialPaths = []string{"app/settings.php", "infra/main.tf", "deploy/app.yaml", "nuget.config", "certs/client.p12"}

var (
	tokenShape = regexp.MustCompile(`^[^\s"'\\]+$`)
	// A rule that ignores case lets a value end in \N or \R, which is no escape in any language.
	capitalEscape = regexp.MustCompile(`\\[NR]$`)
)

// Keys returns so many keys for each of gitleaks' rules. The same seed gives the same keys.
func Keys(stock *detect.Detector, seed uint64, perRule int) ([]Key, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	var keys []Key
	for _, id := range slices.Sorted(maps.Keys(stock.Config.Rules)) {
		rule := stock.Config.Rules[id]
		alone := config.Config{
			Rules:      map[string]config.Rule{id: rule},
			Keywords:   map[string]struct{}{},
			Allowlists: stock.Config.Allowlists,
		}
		for _, keyword := range rule.Keywords {
			alone.Keywords[strings.ToLower(keyword)] = struct{}{}
		}
		detector := detect.NewDetector(alone)
		for range perRule {
			key, err := newKey(rule, detector, random)
			if err != nil {
				return nil, fmt.Errorf("make a key for %s: %w", id, err)
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// newKey draws until the rule accepts a value, since a rule also asks for entropy, a keyword and no stop word.
func newKey(rule config.Rule, detector *detect.Detector, random *rand.Rand) (Key, error) {
	key := Key{Rule: rule.RuleID}
	if rule.Path != nil {
		i := slices.IndexFunc(specialPaths, rule.Path.MatchString)
		if i < 0 {
			return key, fmt.Errorf("no known path matches %s", rule.Path)
		}
		key.Path = specialPaths[i]
	}
	if rule.Regex == nil {
		return key, nil
	}
	expr, err := syntax.Parse(rule.Regex.String(), syntax.Perl)
	if err != nil {
		return key, err
	}
	const attempts = 2000
	for attempt := range attempts {
		if attempt == attempts/2 && len(rule.Keywords) > 0 {
			key.Keyword = rule.Keywords[0]
		}
		var text strings.Builder
		writeExample(&text, expr, random)
		key.Text = capitalEscape.ReplaceAllStringFunc(text.String(), strings.ToLower)
		//nolint:staticcheck // Detect takes no other type in this version.
		findings := detector.Detect(detect.Fragment{FilePath: key.Path, Raw: key.comment() + key.Text + "\n"})
		if len(findings) == 0 {
			continue
		}
		secret := findings[0].Secret
		if tokenShape.MatchString(secret) && len(detector.DetectString(key.comment()+secret)) > 0 {
			key.Text, key.Token = secret, true
		}
		return key, nil
	}
	return key, fmt.Errorf("the rule accepted none of %d values", attempts)
}

func (k Key) comment() string {
	if k.Keyword == "" {
		return ""
	}
	return "# For " + k.Keyword + "\n"
}
