package policy

import (
	"fmt"

	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// workflowChanges holds one example of each kind of workflow file that the rules have passed.
type workflowChanges struct {
	changed, added        string // added: changed by a commit that the upstream does not have
	unnamed, addedUnnamed string // unnamed: passed by a rule that does not name workflows
}

func (w *workflowChanges) note(by *rule, file review.File, isNew bool) {
	if !file.IsWorkflow() {
		return
	}
	w.changed = file.Path
	if isNew {
		w.added = file.Path
	}
	if !by.Workflows {
		w.unnamed = file.Path
	}
	if isNew && !by.Workflows {
		w.addedUnnamed = file.Path
	}
}

// checkWorkflows refuses what GitHub would reject for want of its workflows permission, so that nobody is asked in
// vain. A push needs that permission for the commits that it brings, and a merge for every workflow that it changes.
func (j *judge) checkWorkflows(access review.WorkflowAccess, byMerge bool) {
	needed, unnamed := j.passed.added, j.passed.addedUnnamed
	if byMerge {
		needed, unnamed = j.passed.changed, j.passed.unnamed
	}
	j.unnamedWorkflow = j.passed.unnamed
	switch {
	case access == review.WorkflowsUnchecked && !byMerge:
	case access == review.WorkflowsLacking && needed != "":
		j.deny(nil, fmt.Sprintf("the gateway's App lacks GitHub's workflows permission, which the change to %s needs; "+
			"ask an admin to grant it", safetext.Cut(needed, 300)))
	case unnamed != "":
		j.deny(nil, refuseUnnamedWorkflow(unnamed))
	}
	if access == review.WorkflowsLacking {
		j.workflows = false // asking for it would fail a push that can do without
	}
}

// refuseUnnamedWorkflow words the refusal of a workflow file that no rule with the permission has passed.
func refuseUnnamedWorkflow(path string) string {
	return fmt.Sprintf("no rule that names workflows allows the change to %s; ask an admin for one",
		safetext.Cut(path, 300))
}
