package todo

import (
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxTasks = 500

var errNoTask = refusal{http.StatusNotFound, "There is no such task."}

type task struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Done  bool   `json:"done"`
}

// oneLine tidies the spaces in what someone typed, and checks it.
func oneLine(what, text string, limit int) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	if text == "" || utf8.RuneCountInString(text) > limit || strings.ContainsFunc(text, unicode.IsControl) {
		return "", refusal{http.StatusBadRequest, fmt.Sprintf("%s needs 1 to %d characters, and no control characters.", what, limit)}
	}
	return text, nil
}

func (a *App) listTasks(r *http.Request, user string) (any, error) {
	rows, err := a.db.QueryContext(r.Context(), `SELECT id, title, done FROM tasks WHERE user = ? ORDER BY number`, user)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	tasks := []task{}
	for rows.Next() {
		var t task
		if err := rows.Scan(&t.ID, &t.Title, &t.Done); err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
	}
	return tasks, rows.Err()
}

func (a *App) addTask(r *http.Request, user string) (any, error) {
	var form struct{ Title string }
	if err := readJSON(r, &form); err != nil {
		return nil, err
	}
	title, err := oneLine("A task", form.Title, 200)
	if err != nil {
		return nil, err
	}
	added := task{Title: title}
	err = a.db.QueryRowContext(r.Context(), `
		INSERT INTO tasks (user, title) SELECT ?1, ?2 WHERE (SELECT count(*) FROM tasks WHERE user = ?1) < ?3 RETURNING 't' || number`,
		user, title, maxTasks).Scan(&added.ID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, refusal{http.StatusConflict, fmt.Sprintf("The list is full at %d tasks. Delete one first.", maxTasks)}
	}
	return added, err
}

func (a *App) setDone(r *http.Request, user string) (any, error) {
	var form struct{ Done bool }
	if err := readJSON(r, &form); err != nil {
		return nil, err
	}
	return nil, change(r.Context(), a.db, errNoTask, `UPDATE tasks SET done = ? WHERE user = ? AND id = ?`, form.Done, user, r.PathValue("id"))
}

// deleteTask is the person's own delete. An agent's is deleteForAgent.
func (a *App) deleteTask(r *http.Request, user string) (any, error) {
	return nil, change(r.Context(), a.db, errNoTask, `DELETE FROM tasks WHERE user = ? AND id = ?`, user, r.PathValue("id"))
}
