package objects_test

import (
	"testing"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/endpoint/objects/objectstest"
)

func TestGitReaderConforms(t *testing.T) { objectstest.Run(t, objects.NewReader) }
