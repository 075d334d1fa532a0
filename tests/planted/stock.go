package planted

import (
	"fmt"

	"github.com/zricethezav/gitleaks/v8/detect"
)

// cliDecodeDepth is the default of the gitleaks command. The library's own default decodes nothing.
const cliDecodeDepth = 5

// Stock returns gitleaks as its command runs with no options.
func Stock() (*detect.Detector, error) {
	stock, err := detect.NewDetectorDefaultConfig()
	if err != nil {
		return nil, fmt.Errorf("load gitleaks' rules: %w", err)
	}
	stock.MaxDecodeDepth = cliDecodeDepth
	return stock, nil
}

// FoundBy reports whether gitleaks finds anything in the file.
func (f File) FoundBy(stock *detect.Detector) bool {
	//nolint:staticcheck // Detect takes no other type in this version.
	return len(stock.Detect(detect.Fragment{FilePath: f.Path, Raw: string(f.Content)})) > 0
}
