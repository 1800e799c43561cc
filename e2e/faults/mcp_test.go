package faults_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

var (
	fixedTools = &binding{
		name: "/mcp", share: 20,
		invoke: func(a ...*attempt) request {
			return callTool("/mcp", "pling_surface_invoke", fmt.Sprintf(`{"requestId":%q,"capability":%q,"input":%s}`, a[0].id, a[0].capability, a[0].input()), nil)
		},
		status: func(id string, waitMs int) request {
			return callTool("/mcp", "pling_surface_approval_status", fmt.Sprintf(`{"requestId":%q,"waitMs":%d}`, id, waitMs), nil)
		},
	}
	ownTool = &binding{
		name: "/mcp/tools", share: 8, unnamed: true,
		invoke: func(a ...*attempt) request { return callTool("/mcp/tools", a[0].capability, a[0].input(), nil) },
	}
	modelTool = &binding{
		name: "/mcp/v2", share: 4, unnamed: true,
		invoke: func(a ...*attempt) request { return callTool("/mcp/v2", a[0].capability, a[0].input(), readText) },
	}
	modelSteps = &binding{
		name: "postern_do", share: 1, recalls: true,
		invoke: func(attempts ...*attempt) request {
			steps := make([]string, len(attempts))
			for i, a := range attempts {
				steps[i] = fmt.Sprintf(`{"action":%q,"input":%s}`, a.capability, a.input())
			}
			arguments := fmt.Sprintf(`{"requestId":%q,"steps":[%s]}`, sequenceOf(attempts[0].id), strings.Join(steps, ","))
			return callTool("/mcp/v2", "postern_do", arguments, readSteps(len(steps)))
		},
		status: func(id string, _ int) request { return aboutCall("postern_wait", id, readText) },
		cancel: func(id string) request { return aboutCall("postern_cancel", id, readText) },
	}
)

func aboutCall(tool, id string, read func(string) []view) request {
	return callTool("/mcp/v2", tool, fmt.Sprintf(`{"requestId":%q}`, id), read)
}

// callTool reads the text of its answer as a model would, or with nil the structured content.
func callTool(path, tool, arguments string, read func(text string) []view) request {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	return request{path: path, body: body, read: func(answer *reply) error {
		if answer.status != http.StatusOK {
			err := json.Unmarshal(answer.raw, answer)
			// A token may also be found dead after a wait, so a 401 says nothing of the invoke.
			if answer.Error.Code != "" && answer.status != http.StatusUnauthorized {
				answer.views = []view{{failure: answer.Error}}
			}
			return err
		}
		var message struct {
			Result struct {
				Content           []struct{ Text string }
				StructuredContent reply
			}
		}
		if err := json.Unmarshal(answer.raw, &message); err != nil || len(message.Result.Content) == 0 {
			return errors.New("no tool's result: " + string(answer.raw))
		}
		if answer.raw = []byte(message.Result.Content[0].Text); read == nil {
			answer.show(message.Result.StructuredContent.view())
		} else {
			answer.show(read(message.Result.Content[0].Text)...)
		}
		return nil
	}}
}

const notRunAgain = "This same call was made a moment ago and its answer was lost, so it was not run again. Its outcome:\n"

var (
	codeFirst = regexp.MustCompile(`^([A-Z_]+): `)
	stoppedAt = regexp.MustCompile(`^[A-Z_]+: Stopped at step (\d+) of \d+ .* None after it ran\.`)
	noStepRan = regexp.MustCompile(`^[A-Z_]+: (Step \d+ cannot be .*, so no step|The steps were not approved, so none ran|No step ran).*\n`)
)

func readText(text string) []view {
	text = strings.TrimPrefix(strings.TrimPrefix(text, notRunAgain), "It had finished, and is not undone. Its result:\n")
	v := view{state: "done"}
	code := codeFirst.FindStringSubmatch(text)
	switch {
	case strings.HasPrefix(text, `{"n":`):
		v.n, _ = strconv.Atoi(text[len(`{"n":`):strings.IndexByte(text, '}')])
	case strings.HasPrefix(text, "Done earlier"):
		v.failure = failure{"RESULT_UNAVAILABLE", "yes"}
	case code == nil && strings.Contains(text, "Pending: "):
		v.state = "pending_approval"
	case code == nil && strings.Contains(text, "This has not finished."):
		v.state = "waiting"
	case code == nil: // no marker and no failure, which is judged as a wrong result
	case code[1] == "NOT_FOUND":
		v.state = "not_found"
	case strings.Contains(text, "\nThat says nothing of the call itself"):
		v = view{failure: failure{code[1], "unknown"}}
	case code[1] == "INVALID_REQUEST":
		v = view{failure: failure{Code: code[1]}}
	case strings.Contains(text, "\nNothing was changed."):
		v.failure = failure{code[1], "no"}
	case strings.Contains(text, "\nIt ran: "):
		v.failure = failure{code[1], "yes"}
	default:
		v.failure = failure{code[1], "unknown"}
	}
	return []view{v}
}

// readSteps gives a view for each step of a sequence.
func readSteps(count int) func(string) []view {
	return func(text string) []view {
		text = strings.TrimPrefix(text, "It had finished, and is not undone. Its result:\n")
		views, last := make([]view, count), count
		if stopped := stoppedAt.FindStringSubmatch(text); stopped != nil {
			last, _ = strconv.Atoi(stopped[1])
		} else if !strings.HasPrefix(text, "1. ") {
			whole := readText(noStepRan.ReplaceAllString(text, ""))[0]
			for i := range views {
				views[i] = whole
			}
			return views
		}
		for i := range views {
			if _, line, found := strings.Cut("\n"+text, fmt.Sprintf("\n%d. ", i+1)); found && i < last {
				line, _, _ = strings.Cut(line, fmt.Sprintf("\n%d. ", i+2))
				views[i] = readText(line)[0]
			} else {
				views[i].Code = cmp.Or(views[max(i-1, 0)].Code, "STEP_FAILED") // a refusal: this request did not send it
			}
		}
		return views
	}
}
