import addToCartDefinition from "./add_to_cart.json" with { type: "json" };

/** Redraws the parts of the page marked `data-live` from a fresh copy of it. */
async function refresh() {
  const response = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const update = fresh.getElementById(part.id);
    if (!update || update.innerHTML === part.innerHTML) continue;
    part.replaceChildren(...update.childNodes);
    part.classList.add("changed");
  }
}

/** Signing in, also in another tab, replaces the token, so the cookie's is newer than the page's. */
function csrfToken() {
  const cookie = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/);
  return cookie?.[1] ?? document.querySelector("meta[name=csrf-token]").content;
}

async function addToCart(product, quantity = 1) {
  const response = await fetch(document.body.dataset.addUrl, {
    method: "POST",
    headers: { "X-CSRFToken": csrfToken() },
    body: new URLSearchParams({ product, quantity }),
  });
  // Django's and a proxy's error pages are HTML.
  if (!response.headers.get("Content-Type")?.includes("json")) {
    throw new Error("The shop could not answer. Reload the page, and check your cart.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  // The product is in the cart, whether or not the page can be redrawn.
  await refresh().catch(console.warn);
  return answer;
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.add) addToCart(target.dataset.add).catch((error) => alert(error.message));
});

document.addEventListener("submit", ({ target }) => {
  const field = target.elements.csrfmiddlewaretoken;
  if (field) field.value = csrfToken();
});

// The `refund_order` tool sends this event from the server.
window.addEventListener("shop:changed", refresh);

// A client tool: the assistant calls it, and it runs here in the page.
const addToCartTool = Masheev.clientTool({
  ...addToCartDefinition,
  async execute({ product, quantity }) {
    const data = await addToCart(product, quantity);
    const card = {
      title: data.added,
      subtitle: "Added to your cart",
      fields: [
        { label: "Quantity", value: String(data.quantity) },
        { label: "Cart total", value: data.cart_total },
      ],
      actions: [{ label: "View cart", url: document.getElementById("cart").href }],
    };
    return { success: true, data, display: "card", components: { card } };
  },
});

// The page's tag says which inbox it is.
Masheev.init({ tools: [addToCartTool] });

// On a product's page, this tells the assistant what "this one" is.
const product = document.querySelector("[data-product]")?.dataset.product;
if (product) Masheev.updateContext({ product });
