package policy

import (
	"reflect"
	"slices"
	"testing"
)

// A field of Rule that no row reads would be accepted and then ignored, and so make its rule match too much.
func TestEveryFieldOfARuleIsAConditionOrAnOption(t *testing.T) {
	options := words{
		"Name", "On", "Effect", "Approvers", "Approvals", "Timeout", "ValidFor", "Message",
		"Workflows", "Own", "ReportOnly",
	}
	for field := range reflect.TypeFor[Rule]().Fields() {
		if slices.Contains(options, field.Name) {
			continue
		}
		var r Rule
		value := reflect.ValueOf(&r).Elem().FieldByIndex(field.Index)
		if value.Kind() == reflect.Slice {
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		} else {
			value.SetInt(1)
		}
		if len(r.Conditions()) != 1 {
			t.Errorf("%s gives the conditions %v", field.Name, r.Conditions())
		}
	}
}
