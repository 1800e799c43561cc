package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/postern/postern/client"
)

// savedAgent keeps the address with the token, so that the token goes only to the gateway that gave it.
type savedAgent struct {
	URL     string               `json:"url"`
	Session *client.AgentSession `json:"session"`
	// CodeHash tells which code `postern agent mcp` claimed.
	CodeHash string `json:"codeHash,omitzero"`
}

func (c *agentCommand) path() (string, error) {
	if c.File != "" {
		return c.File, nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder for the token (%w): name a file with --file", err)
	}
	return filepath.Join(dir, "postern", "agent.json"), nil
}

func (c *agentCommand) load() (agent *client.Agent, saved savedAgent, err error) {
	path, err := c.path()
	if err != nil {
		return nil, saved, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, saved, errors.New("you are not paired with a page. " + c.howToPair())
	}
	if err != nil {
		return nil, saved, err
	}
	if json.Unmarshal(data, &saved) != nil || saved.Session == nil {
		return nil, saved, fmt.Errorf("%s is not a file that `postern agent pair` wrote. %s", path, c.howToPair())
	}
	agent, err = client.NewAgent(client.AgentConfig{URL: saved.URL, Token: saved.Session.Token})
	return agent, saved, err
}

// saveSecret writes what content returns as JSON, whole or not at all, to a file that only its user can read.
// It calls content only once it can write in the file's folder.
func saveSecret(path string, content func() (any, error)) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".postern-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	value, err := content()
	if err != nil {
		return err
	}
	if err := cmp.Or(json.NewEncoder(file).Encode(value), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
