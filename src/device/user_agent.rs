//! What JavaScript runs in.

/// The browser's name and version. User agents also name the browsers that they imitate.
pub fn product(agent: String) -> String {
    let products = [("Firefox/", "Firefox"), ("Edg/", "Edge"), ("Chrome/", "Chrome"), ("Version/", "Safari")];
    let known = products.iter().find_map(|(token, name)| {
        let version = agent.split_once(token)?.1.split(' ').next()?;
        Some(format!("{name} {version}"))
    });
    known.unwrap_or(agent)
}
