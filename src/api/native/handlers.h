#pragma once

#include "api/call.h"

// The native API's handlers, under the name of the file that holds them.
namespace sandlot::api::native {

// discovery.cc
Task<Reply> getHealth(const Call& call);
Task<Reply> getReadiness(const Call& call);
Task<Reply> getLlmsText(const Call& call);
Task<Reply> getSupportedApi(const Call& call);
Task<Reply> getPublicApi(const Call& call);
Task<Reply> getFullApi(const Call& call);

// sandboxes.cc
json::object describeSandbox(const Services& services, const store::Sandbox& sandbox);
Task<Reply> createSandbox(const Call& call);
Task<Reply> listSandboxes(const Call& call);
Task<Reply> getSandbox(const Call& call);
Task<Reply> updateSandbox(const Call& call);
Task<Reply> submitAction(const Call& call, store::Action action);
Task<Reply> recoverSandbox(const Call& call);
Task<Reply> setTimeout(const Call& call);
Task<Reply> getStats(const Call& call);
Task<Reply> getConsole(const Call& call);

// operations.cc
json::object describeOperation(const store::Operation& operation);
Task<Reply> getOperation(const Call& call);
Task<Reply> getOperationEvents(const Call& call);
// The 202 for an operation, once it has ended or the client's wait has.
Task<Reply> accepted(const Call& call, store::Operation operation);

// commands.cc
Task<Reply> exec(const Call& call);
Task<Reply> createCommand(const Call& call);
Task<Reply> createProcessSession(const Call& call);

// sessions.cc
Task<Reply> createTerminalSession(const Call& call);
Task<Reply> createFileWatchSession(const Call& call);
Task<Reply> createPortSession(const Call& call);
Task<Reply> createProtocolSession(const Call& call);
Task<Reply> listSessions(const Call& call);
Task<Reply> getSession(const Call& call);
Task<Reply> revokeSession(const Call& call);

// ports.cc
Task<Reply> listPorts(const Call& call);
Task<Reply> openPort(const Call& call);
Task<Reply> closePort(const Call& call);

// processes.cc
Task<Reply> listProcesses(const Call& call);
Task<Reply> getProcess(const Call& call);
Task<Reply> killProcess(const Call& call);
Task<Reply> signalProcess(const Call& call);

// templates.cc
Task<Reply> listTemplates(const Call& call);
Task<Reply> getTemplate(const Call& call);

// session_routes.cc
Task<Reply> streamSession(const Call& call);
Task<Reply> attachSession(const Call& call);

// port_sessions.cc
Task<Reply> proxySession(const Call& call);

}  // namespace sandlot::api::native
