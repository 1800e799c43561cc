package faults_test

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	surfacev1 "github.com/postern/postern/gen/postern/surface/v1"
)

const surfaceRPC = "/postern.surface.v1.SurfaceService/"

// binding is one way to speak to the gateway. Each request reads its own answer into views.
type binding struct {
	name string
	// share is its weight among the invokes. Those that can wait a second for another replica have a small one.
	share int
	// invoke is given one attempt, or for postern_do several.
	invoke func(...*attempt) request
	// status and cancel are nil where the binding has none.
	status func(id string, waitMs int) request
	cancel func(id string) request
	// unnamed means that the gateway chooses the id, and recalls that a repeat is answered with the outcome of the first.
	unnamed, recalls bool
}

var (
	httpJSON = &binding{
		name: "HTTP JSON", share: 120,
		invoke: func(a ...*attempt) request {
			return request{path: "/v1/surface", body: a[0].envelope(), read: readJSON}
		},
		status: func(id string, waitMs int) request {
			return request{method: http.MethodGet, path: fmt.Sprint("/v1/surface/requests/", id, "?waitMs=", waitMs), read: readJSON}
		},
		cancel: func(id string) request {
			return request{path: "/v1/surface/requests/" + id + "/cancel", read: readJSON}
		},
	}
	connectJSON = &binding{
		name: "Connect JSON", share: 20,
		invoke: func(a ...*attempt) request {
			return request{path: surfaceRPC + "Invoke", body: a[0].envelope(), read: readConnectJSON}
		},
		status: func(id string, waitMs int) request {
			return request{path: surfaceRPC + "GetRequest", body: fmt.Sprintf(`{"requestId":%q,"waitMs":%d}`, id, waitMs), read: readConnectJSON}
		},
		cancel: func(id string) request {
			return request{path: surfaceRPC + "CancelRequest", body: fmt.Sprintf(`{"requestId":%q}`, id), read: readConnectJSON}
		},
	}
	bindings = []*binding{httpJSON, connectJSON, inProtobuf("Connect binary", false), inProtobuf("gRPC", true), fixedTools, ownTool, modelTool, modelSteps}
)

// anyBinding picks among those that fit, by their shares. In the rehearsal it prefers one over which op has yet to succeed.
func (r *round) anyBinding(op string, fits func(*binding) bool) *binding {
	for i := 0; i < len(bindings) && !r.rehearsed.Load(); i++ {
		if b := bindings[rand.N(len(bindings))]; fits(b) && r.tally.of(b.label(op)).succeeded == 0 {
			return b
		}
	}
	var chosen *binding
	sum := 0
	for _, b := range bindings {
		if !fits(b) {
			continue
		}
		if sum += b.share; rand.N(sum) < b.share {
			chosen = b
		}
	}
	return chosen
}

func (b *binding) label(op string) string { return op + " over " + b.name }

// overEachBinding names what must have succeeded for the round to have covered the bindings.
func overEachBinding() (ops []string) {
	for _, b := range bindings {
		ops = append(ops, b.label("invoke"))
		if b.status != nil {
			ops = append(ops, b.label("status"))
		}
		if b.cancel != nil {
			ops = append(ops, b.label("cancel"))
		}
	}
	return ops
}

func (a *attempt) input() string { return fmt.Sprintf(`{"n":%d}`, a.n) }

func (a *attempt) envelope() string {
	return fmt.Sprintf(`{"protocol":%q,"id":%q,"method":"invoke","capability":%q,"input":%s}`, protocol, a.id, a.capability, a.input())
}

// view is what an answer says of one invoke, on any binding.
type view struct {
	// state is "" if the request was refused, or the answer says nothing of the invoke.
	state string
	failure
	// n is the marker in its result, or 0.
	n int
}

type failure struct{ Code, Executed string }

func (v view) open() bool { return v.state == "waiting" || v.state == "pending_approval" }

// status is about what HTTP JSON would answer an invoke with, so that every binding is counted and judged alike.
func (v view) status() int {
	switch v.Code {
	case "":
		return http.StatusOK
	case "SESSION_REQUIRED", "SESSION_INVALID", "SESSION_EXPIRED", "SESSION_REVOKED", "AGENT_SESSION_INVALID":
		return http.StatusUnauthorized
	case "PAGE_NOT_CONNECTED", "PAGE_BUSY", "PAGE_CHANGED", "PAGE_UNRESPONSIVE", "CANCELLED", "REPLAY_DETECTED",
		"POLICY_DENIED", "PERMISSION_DENIED", "STEP_FAILED", "INVALID_REQUEST", "RATE_LIMITED":
		return http.StatusConflict
	case "PAGE_DISCONNECTED", "GATEWAY_SHUTDOWN", "GATEWAY_TIMEOUT", "GATEWAY_APPROVAL_TIMEOUT", "INVALID_PAGE_RESPONSE", "RESULT_UNAVAILABLE":
		return http.StatusBadGateway
	}
	return http.StatusServiceUnavailable // an outage keeps its own code
}

// show gives an answer its views. The first failure among them stands for all, and for the status where a binding answers 200 to anything.
func (r *reply) show(views ...view) {
	r.views = views
	if i := slices.IndexFunc(views, func(v view) bool { return v.Code != "" }); i >= 0 {
		if r.Error = views[i].failure; r.status == http.StatusOK {
			r.status = views[i].status()
		}
	}
}

// view reads a response envelope, or a status with one in it.
func (r *reply) view() view {
	if r.Response != nil {
		v := r.Response.view()
		v.state = r.State
		return v
	}
	return view{r.State, cmp.Or(r.Error, r.Result.Error), r.Result.Result.N}
}

func readJSON(answer *reply) error {
	err := json.Unmarshal(answer.raw, answer)
	if err == nil {
		answer.show(answer.view())
	}
	return err
}

func readConnectJSON(answer *reply) error {
	if answer.status != http.StatusOK {
		return nil // an error of the RPC, which says nothing of an invoke
	}
	return readJSON(answer)
}

// inProtobuf is Connect's binary form, or gRPC.
func inProtobuf(name string, grpc bool) *binding {
	header := http.Header{"Content-Type": {"application/proto"}}
	if grpc {
		header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	}
	call := func(method string, in, out proto.Message) request {
		body, _ := proto.Marshal(in)
		if grpc {
			body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)
		}
		return request{path: surfaceRPC + method, body: string(body), header: header, http2: grpc, read: func(answer *reply) error {
			message := answer.raw
			switch code := answer.header.Get("Grpc-Status"); {
			case answer.status != http.StatusOK:
				return nil
			case !grpc:
			case code == "16":
				answer.status = http.StatusUnauthorized
				return nil
			case code != "0" || len(message) < 5:
				return errors.New("gRPC status " + code + " " + answer.header.Get("Grpc-Message"))
			default:
				message = message[5:]
			}
			if err := proto.Unmarshal(message, out); err != nil {
				return err
			}
			v := protobufView(out)
			answer.show(v)
			answer.raw = fmt.Append(nil, v)
			return nil
		}}
	}
	return &binding{
		name: name, share: 20,
		invoke: func(a ...*attempt) request {
			return call("Invoke", &surfacev1.InvokeRequest{
				Protocol: protocol, Id: a[0].id, Method: "invoke", Capability: a[0].capability,
				Input: &structpb.Struct{Fields: map[string]*structpb.Value{"n": structpb.NewNumberValue(float64(a[0].n))}},
			}, &surfacev1.InvokeResponse{})
		},
		status: func(id string, waitMs int) request {
			return call("GetRequest", &surfacev1.GetRequestRequest{RequestId: id, WaitMs: uint32(waitMs)}, &surfacev1.GetRequestResponse{})
		},
		cancel: func(id string) request {
			return call("CancelRequest", &surfacev1.CancelRequestRequest{RequestId: id}, &surfacev1.CancelRequestResponse{})
		},
	}
}

func protobufView(message proto.Message) view {
	response, _ := message.(*surfacev1.InvokeResponse)
	state := response.GetState()
	if status, ok := message.(interface {
		GetState() string
		GetResponse() *surfacev1.InvokeResponse
	}); ok {
		state, response = status.GetState(), status.GetResponse()
	}
	member := func(of, name string) *structpb.Value {
		return response.GetResult().GetFields()[of].GetStructValue().GetFields()[name]
	}
	return view{state, cmp.Or(
		failure{response.GetError().GetCode(), response.GetError().GetExecuted()},
		failure{member("error", "code").GetStringValue(), member("error", "executed").GetStringValue()},
	), int(member("result", "n").GetNumberValue())}
}

// firstStep ends each id that an agent makes, so that postern_do can send any of them too.
const firstStep = ".1"

func sequenceOf(id string) string { return strings.TrimSuffix(id, firstStep) }
