import { LIFECYCLE_EVENT_TYPES } from '../contracts/lifecycle-event.js';
import {
  listenerMethodsOf,
  methodListeners,
  subscribed,
  type Listener,
  type ListenerDeclaration,
  type ListenerDefinition,
} from '../declare/listener.js';
import { optionCheck } from '../shared/option-names.js';
import type { Class } from '../shared/types.js';
import { suggest, type Diagnostics } from './diagnostics.js';
import type { SharedOptions } from './options.js';

const checkOptions = optionCheck<ListenerDefinition>({ name: true, events: true, handle: true });

/** Checks `onEvent`, the `listeners` option and the listeners that the host found. */
export function compileListeners(
  options: SharedOptions,
  found: readonly ListenerDeclaration[],
  diagnostics: Diagnostics,
): Listener[] {
  const declarations = [...fromOptions(options, diagnostics), ...found];
  return declarations.map((declaration) => {
    const { where, options: given, handle } = declaration;
    const { name, events = LIFECYCLE_EVENT_TYPES } = given ?? {};
    diagnostics.unknownOptions(where, checkOptions(given));
    const first = declarations.find((each) => each.options?.name === name);
    if (typeof name !== 'string' || !/^[\w.:-]{1,100}$/.test(name)) {
      const remedy = 'Give it a name of up to 100 letters, digits, dots, colons and dashes.';
      diagnostics.problem(where, "The listener's name is not valid.", remedy);
    } else if (first && first !== declaration) {
      const problem = `${first.where} is a listener named "${name}" too.`;
      diagnostics.problem(where, problem, 'Name each listener differently.');
    }
    if (typeof handle !== 'function')
      diagnostics.problem(where, 'It cannot be called.', 'Give a function or an instance method.');

    const types = Array.isArray(events) ? [...new Set(events)] : [];
    const choice = `Choose from ${LIFECYCLE_EVENT_TYPES.join(', ')}.`;
    if (types.length === 0) diagnostics.problem(where, 'events lists no event.', choice);
    for (const type of types.filter((each) => !LIFECYCLE_EVENT_TYPES.includes(each))) {
      const remedy = suggest(String(type), LIFECYCLE_EVENT_TYPES) ?? choice;
      diagnostics.problem(where, `There is no event ${JSON.stringify(type)}.`, remedy);
    }
    return { name, types, handle };
  });
}

function fromOptions(options: SharedOptions, diagnostics: Diagnostics): ListenerDeclaration[] {
  const declarations: ListenerDeclaration[] = [];
  if (options.onEvent) {
    const handle: Listener['handle'] = (event, context) =>
      subscribed(options.onEvent?.(event, context));
    declarations.push({ where: 'onEvent', options: { name: 'onEvent' }, handle });
  }
  for (const [index, item] of [options.listeners ?? []].flat().entries()) {
    const where = `listeners[${index}]`;
    const type = item?.constructor as Class | undefined;
    const definition = item as ListenerDefinition | undefined;
    if (type && listenerMethodsOf(type).size > 0) {
      declarations.push(...methodListeners(type, () => item));
    } else if (typeof definition?.handle === 'function') {
      const handle: Listener['handle'] = (event, context) =>
        subscribed(definition.handle(event, context));
      declarations.push({ where, options: definition, handle });
    } else {
      const remedy =
        'Pass a defineListener() object, or an instance (not the class) that has @AiListener methods.';
      diagnostics.problem(where, 'It is not a listener.', remedy);
    }
  }
  return declarations;
}
