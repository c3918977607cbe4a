export type { ModelRequest, SeenBox, SeenResult } from './request.js';
export {
  type Responder,
  type Script,
  type ScriptedModel,
  type ScriptedModelOptions,
  scriptedModel,
} from './scripted-model.js';
export {
  call,
  calls,
  type Fault,
  fail,
  keepGoing,
  messageUser,
  pause,
  type Reply,
  rawCall,
  refuse,
  type Step,
  say,
  script,
  search,
  think,
  usage,
} from './steps.js';
