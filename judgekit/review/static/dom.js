// Every element is made here. Children are appended as nodes or as text, never parsed as markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function make(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));

export const key = (name) => make("kbd", { ariaHidden: "true" }, name);

export const button = (classes, onclick, ...children) =>
  make(`button${classes}`, { type: "button", onclick }, children);

export const spaced = (name) => name.replaceAll("_", " ");

// A long name may go on to the next line after one of its separators.
export const breakable = (name) => name.split(/(?<=[_./])/).map((part) => [part, make("wbr")]);
