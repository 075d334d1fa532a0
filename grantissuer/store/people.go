package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// Person is someone whom the identity provider has vouched for.
type Person struct {
	api.Person
	Refresh string    // the provider's refresh token
	Due     time.Time // when to look at them again
}

const personColumns = `name, subject, membership, refresh, confirmed, due, lapsed`

func scanPerson(rows *sql.Rows) (p Person, _ error) {
	err := rows.Scan(&p.Name, &p.Subject, jsonColumn[[]string]{&p.Groups}, &p.Refresh, timeColumn{&p.Confirmed}, timeColumn{&p.Due}, timeColumn{&p.Lapsed})
	return p, err
}

// Person finds someone by name.
func (r Reader) Person(name string) (Person, error) {
	return one(r, scanPerson, `SELECT `+personColumns+` FROM people WHERE name = $1`, name)
}

// People returns everybody, by name.
func (r Reader) People() ([]Person, error) {
	return all(r, scanPerson, `SELECT `+personColumns+` FROM people ORDER BY name`)
}

// DuePeople returns some of those to ask the provider about: who have access, or may get it back.
func (r Reader) DuePeople(limit int) ([]Person, error) {
	return all(r, scanPerson, `SELECT `+personColumns+` FROM people
		WHERE (lapsed = 0 OR refresh <> '') AND due <= $1 ORDER BY due LIMIT $2`, r.now(), limit)
}

// SavePerson adds or replaces someone, and reports whether their access has changed.
func (tx *Tx) SavePerson(p Person) (changed bool, _ error) {
	old, err := tx.Person(p.Name)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return false, err
	}
	changed = err != nil || !slices.Equal(old.Groups, p.Groups) || old.Lapsed.IsZero() != p.Lapsed.IsZero()
	groups, err := json.Marshal(p.Groups)
	if err == nil && changed {
		err = tx.countPeopleChange()
	}
	if err != nil {
		return changed, err
	}
	return changed, tx.exec(`INSERT INTO people (`+personColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (name) DO UPDATE
		SET subject = $2, membership = $3, refresh = $4, confirmed = $5, due = $6, lapsed = $7`,
		p.Name, p.Subject, string(groups), p.Refresh, millis(p.Confirmed), millis(p.Due), millis(p.Lapsed))
}

func (tx *Tx) countPeopleChange() error {
	return tx.exec(`INSERT INTO people_version (id, version) VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET version = people_version.version + 1`)
}

// PeopleVersion rises with each change of anyone's access.
func (r Reader) PeopleVersion() (int64, error) {
	return one(r, scanValue[int64], `SELECT COALESCE(MAX(version), 0) FROM people_version`)
}
