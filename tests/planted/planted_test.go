package planted_test

import (
	"testing"

	"github.com/gitgrant/gitgrant/internal/scan/secrets"
	"github.com/gitgrant/gitgrant/tests/planted"
)

func finds(t *testing.T, file planted.File) bool {
	t.Helper()
	found, err := secrets.Find(t.Context(), file.Path, file.Content)
	if err != nil {
		t.Fatal(err)
	}
	return len(found) > 0
}

// A key that gitleaks finds in plain text is found in every form, also those that gitleaks cannot read.
func TestEveryKindOfKeyIsFoundInEveryForm(t *testing.T) {
	stock, err := planted.Stock()
	if err != nil {
		t.Fatal(err)
	}
	keys, err := planted.Keys(stock, 1, 3)
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range keys {
		for _, file := range key.Files() {
			if !finds(t, file) {
				t.Errorf("%s, %s: missed %.200q (gitleaks finds it: %t)",
					key.Rule, file.Form, key.Text, file.FoundBy(stock))
			}
		}
	}
}

// What stands around a planted key is no finding, so a finding shows that the key itself was seen.
func TestFormsHoldNoSecretOfTheirOwn(t *testing.T) {
	harmless := planted.Key{Text: "an-ordinary-value-of-some-length", Token: true, Keyword: "airtable"}
	for _, file := range harmless.Files() {
		if file.Form != planted.YAMLSecret && finds(t, file) {
			t.Errorf("%s: a finding without a key", file.Form)
		}
	}
}
