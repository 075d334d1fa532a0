// Package objects is the one way in which inspections and mirrors read a repository.
//
// Reader says what they ask, and NewReader answers with git's own plumbing. Package objectstest holds any reader to
// the same answers. Writing, checking and packing objects are not here: those stay with git.
package objects

import (
	"context"
	"io"

	"github.com/gitgrant/gitgrant/endpoint/patch"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Reader answers questions about the objects and the history of one repository.
// A callback's error ends the call and is returned. A *gitcmd.Error means that the repository may be damaged.
type Reader interface {
	// Open starts reading objects' content.
	Open(context.Context) (Batch, error)
	// Sizes returns the size of each of the objects that the repository has, without reading any.
	Sizes(ctx context.Context, ids []gitwire.OID) (map[gitwire.OID]int64, error)

	// Commits lists the commits of a range, children before their parents.
	Commits(ctx context.Context, r Range, each func(gitwire.OID) error) error
	// Meetings returns the commits at which the tips first meet what the stops reach, in no order.
	Meetings(ctx context.Context, r Range) ([]gitwire.OID, error)
	// MergeBase returns a newest commit that one shares with any of the others, or "".
	MergeBase(ctx context.Context, one gitwire.OID, others []gitwire.OID) (gitwire.OID, error)
	// Independent returns those of the commits that no other of them reaches, in no order.
	Independent(ctx context.Context, commits []gitwire.OID) ([]gitwire.OID, error)

	// PrepareWalk gets a walk ready before its range is known. It sees packs that arrive meanwhile.
	PrepareWalk(context.Context) (Walk, error)
	// Named lists objects of the tips' history, and for a file or a folder one path that it has.
	Named(ctx context.Context, tips []gitwire.OID, scope Scope, each func(id gitwire.OID, path string) error) error
	// SmallBlobs returns at least the range's blobs of up to maxSize bytes. It may add the tips themselves.
	SmallBlobs(ctx context.Context, r Range, maxSize int64) ([]gitwire.OID, error)

	// Diff lists the changed files of each comparison, in the order of their paths. None may be given twice.
	Diff(ctx context.Context, wanted []Comparison, findRenames bool, each func(Comparison, Change) error) error
	// Patch gives the difference between two commits line by line, in git's format with full ids and no renames.
	Patch(ctx context.Context, c Comparison, each func(line string) error) error
}

// Range is what some tips reach and some stops do not.
type Range struct{ Tips, Stops []gitwire.OID }

// Kind is the type of an object.
type Kind string

// The kinds. Missing stands for an object that the repository lacks.
const (
	Blob    Kind = "blob"
	Tree    Kind = "tree"
	Commit  Kind = "commit"
	Tag     Kind = "tag"
	Missing Kind = "missing"
)

// Object is one answer of a Batch. Its content can be read until the next one.
type Object struct {
	ID      gitwire.OID
	Kind    Kind
	Size    int64
	Content io.Reader
}

// Batch reads objects, also from packs that arrive after it was opened.
type Batch interface {
	// Each calls read for every id in turn. After an error the batch is of no more use.
	Each(ids []gitwire.OID, read func(Object) error) error
	Close()
}

// Reached is an object that a Walk has met.
type Reached struct {
	ID       gitwire.OID
	IsCommit bool
	Parents  []gitwire.OID
}

// Walk lists the objects of a range, once. Its commits are exact. It may add trees and blobs that
// the stops reach only through commits other than the parents of those that it lists.
type Walk interface {
	Run(r Range, each func(Reached) error) error
	Close()
}

// Scope narrows Named. The zero value is all of the history.
type Scope struct {
	TipsOnly bool
	Paths    []string // where set, only the versions of these files
}

// Comparison is a diff of two commits; without From, of a commit with all its parents.
type Comparison struct{ From, To gitwire.OID }

// Change is one changed path. A merge has only those that differ from every parent.
type Change struct {
	Path             string
	RenamedFrom      string        // only where renames were looked for
	Before           []gitwire.OID // one for each parent
	After            gitwire.OID   // zero where the file is gone
	OldMode, NewMode patch.Mode    // the old one is the first parent's
}
