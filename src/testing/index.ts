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
  messageUser,
  pause,
  type Reply,
  rawCall,
  type Step,
  say,
  usage,
} from './steps.js';
